// Pulls a chart by the OCI distribution API.
import { createHash } from 'node:crypto';
import { textAt, textsAt, valuesAt } from '@umbra/interpreter';
import { parseJson, type Json } from '@umbra/kube';
import { ChartError } from '../chart-error.js';
import { bodyOf, linkFrom, shown, type Download, type Reply } from './downloader.js';
import { MAX_ARCHIVE_BYTES, type Pull, type Pulled } from './source.js';
import { chooseVersion, isExact } from './versions.js';

const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const CHART_LAYERS = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];
const MAX_JSON_BYTES = 2 ** 20;
const MAX_TAG_PAGES = 50;

function jsonOf(reply: Reply, what: string): Json {
  const body = bodyOf(reply, what);
  try {
    return parseJson(new TextDecoder().decode(body));
  } catch {
    throw new ChartError('InvalidChart', `${what} from ${reply.url.origin} is not JSON`);
  }
}

/** Unless it refuses the login, a reply with no token is the fault of the service, and not of the chart. */
function tokenIn(reply: Reply): string {
  let granted: Json = null;
  try {
    granted = jsonOf(reply, 'a token');
  } catch (error) {
    if (reply.status === 401 || reply.status === 403) throw error;
  }
  const token = textAt(granted, 'token') || textAt(granted, 'access_token');
  if (token && /^[!-~]+$/.test(token)) return token;
  throw new ChartError(
    'RepositoryUnavailable',
    `the registry's token service at ${shown(reply.url)} gave no token (HTTP ${reply.status})`,
  );
}

class Registry {
  readonly #pull: Pull;
  readonly #base: URL;
  #authorization: string | undefined;

  constructor(pull: Pull) {
    const { repo, chart, plainHTTP } = pull.spec;
    const { origin, pathname } = new URL(repo.replace(/^oci/, plainHTTP ? 'http' : 'https'));
    this.#pull = pull;
    this.#base = new URL(`/v2${pathname.replace(/\/$/, '')}/${chart}/`, origin);
  }

  /** A registry says how to log in only when it refuses a request. */
  async get(link: string, download: Download): Promise<Reply> {
    const { origin } = this.#base;
    const send = (): Promise<Reply> =>
      this.#pull.downloader.get(linkFrom(this.#base, link), {
        ...download,
        login: this.#authorization === undefined ? undefined : { origin, authorization: this.#authorization },
      });
    const reply = await send();
    if (reply.status !== 401 || reply.url.origin !== origin || this.#authorization) return reply;
    const challenge = String(reply.headers['www-authenticate']);
    this.#authorization = /^bearer /i.test(challenge) ? await this.#token(challenge) : this.#pull.basic;
    return this.#authorization ? send() : reply;
  }

  async tags(): Promise<string[]> {
    const tags: string[] = [];
    const what = `the chart ${this.#pull.spec.chart}`;
    for (let link: string | undefined = 'tags/list', pages = 0; link && pages < MAX_TAG_PAGES; pages++) {
      const reply = await this.get(link, { what, maxBytes: MAX_JSON_BYTES });
      tags.push(...textsAt(jsonOf(reply, what), 'tags.*'));
      link = /<([^>]+)>;\s*rel="?next/.exec(String(reply.headers.link))?.[1];
    }
    return tags;
  }

  async #token(challenge: string): Promise<string> {
    const { downloader, basic } = this.#pull;
    const field = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1] ?? '';
    const realm = linkFrom(this.#base, field('realm'));
    realm.searchParams.set('service', field('service'));
    realm.searchParams.set('scope', `repository:${this.#base.pathname.slice('/v2/'.length, -1)}:pull`);
    const login = basic === undefined ? undefined : { origin: realm.origin, authorization: basic };
    return `Bearer ${tokenIn(await downloader.get(realm, { what: 'a token', maxBytes: MAX_JSON_BYTES, login }))}`;
  }
}

export async function pullFromRegistry(pull: Pull): Promise<Pulled> {
  const { chart, version: wanted = '' } = pull.spec;
  const registry = new Registry(pull);
  // A tag cannot have a plus sign, so Helm writes an underscore for it.
  const version = isExact(wanted)
    ? wanted
    : chooseVersion(
        chart,
        (await registry.tags()).map((tag) => tag.replaceAll('_', '+')),
        wanted,
      );
  const what = `version ${version} of ${chart}`;
  const tag = encodeURIComponent(version.replaceAll('+', '_'));
  const manifest = jsonOf(
    await registry.get(`manifests/${tag}`, { what, accept: MANIFEST, maxBytes: MAX_JSON_BYTES }),
    what,
  );
  const layer = valuesAt(manifest, 'layers.*').find((found) => CHART_LAYERS.includes(textAt(found, 'mediaType') ?? ''));
  const digest = textAt(layer, 'digest') ?? '';
  if (!/^sha256:[0-9a-f]{64}$/.test(digest)) throw new ChartError('InvalidChart', `${what} is not a Helm chart`);
  const download = { what: "the chart's archive", maxBytes: MAX_ARCHIVE_BYTES };
  const archive = bodyOf(await registry.get(`blobs/${digest}`, download), download.what);
  if (`sha256:${createHash('sha256').update(archive).digest('hex')}` !== digest)
    throw new ChartError('InvalidChart', `the archive of ${what} does not have the digest that its manifest gives`);
  return { version, archive };
}
