import { createHash } from 'node:crypto';
import { isAdministrator, type HubState } from '@umbra/access';
import { describeKey, digestOf } from '@umbra/api';
import {
  CHART_ARCHIVES,
  CHART_VERSIONS,
  pieceKeys,
  pullSecretOf,
  readingDenial,
  textIn,
  type ChartArchive,
  type ChartReference,
  type ChartVersion,
  type StoredArchive,
  type StoreView,
} from '@umbra/delivery';
import { ChartError } from '../chart-error.js';
import type { Parse } from '../parse/tasks.js';
import { Recent } from '../recent.js';
import { Downloader } from './downloader.js';
import { pullFromRepository } from './http-repository.js';
import { pullFromRegistry } from './oci-registry.js';
import { isExact } from './versions.js';

export type FetcherOptions = { state: () => HubState; repositories: readonly URL[]; parse: Parse; fetchMs: number };

/** `id` is what its version is stored under. */
export type FetchedChart = { id: string; version: string; digest: string; archive: ChartArchive };

type Login = { basic?: string; ca?: string };

/** An exact version is fetched once for a HelmChart, and a range each time that the HelmChart is rewritten. */
export function referenceId({ key, chart: { spec }, writing }: ChartReference): string {
  const { repo, chart, version } = spec;
  return digestOf(JSON.stringify([key, writing.uid, repo, chart, version, isExact(version) ? '' : writing.digest]));
}

function storedArchive(stored: StoreView, digest: string): ChartArchive | undefined {
  const found = stored.get<StoredArchive>(`${CHART_ARCHIVES}/${digest}`)?.value;
  const pieces = pieceKeys(digest, found?.pieces ?? 0).map((key) => stored.get<string>(key)?.value);
  if (!found || pieces.includes(undefined)) return undefined;
  const { pieces: count, ...facts } = found;
  // Adding strings copies nothing, and every cluster of a fleet comes by here.
  return { ...facts, data: pieces.reduce<string>((data, piece) => data + piece, '') };
}

/** Gets charts from the store or, failing that, from their repositories. */
export class Fetcher {
  readonly #options: FetcherOptions;
  readonly #signal: AbortSignal;
  readonly #recent = new Recent<FetchedChart>(({ archive }) => archive.data.length);

  constructor(options: FetcherOptions, signal: AbortSignal) {
    this.#options = options;
    this.#signal = signal;
  }

  async fetch(reference: ChartReference): Promise<FetchedChart> {
    const { stored } = this.#options.state().index;
    const id = referenceId(reference);
    const known = stored.get<ChartVersion>(`${CHART_VERSIONS}/${id}`)?.value;
    const archive = known && storedArchive(stored, known.digest);
    if (known && archive) return { id, version: known.version, digest: known.digest, archive };
    const login = this.#loginFor(reference);
    const isFree = reference.writers.every(isAdministrator);
    const attempt = digestOf(JSON.stringify([id, login, isFree, reference.chart.spec.plainHTTP]));
    return this.#recent.get(attempt, () => this.#pull(id, reference, login, isFree));
  }

  #loginFor({ chart, writers }: ChartReference): Login {
    const { index, rights } = this.#options.state();
    const key = pullSecretOf(chart);
    if (key === undefined) return {};
    const denial = writers.map((writer) => readingDenial(rights, writer, [key])).find(Boolean);
    if (denial) throw new ChartError('Forbidden', denial);
    const secret = index.templates.get(key)?.object;
    const [username, password, ca] = ['username', 'password', 'ca.crt'].map((name) => secret && textIn(secret, name));
    if (username === undefined && ca === undefined)
      throw new ChartError('LoginRefused', `the hub has no ${describeKey(key)} with a username or a ca.crt`);
    // A value that was saved to a file most often ends with a line break.
    const pair = [username, password].map((text = '') => text.replace(/\r?\n$/, '')).join(':');
    return { ca, basic: username === undefined ? undefined : `Basic ${Buffer.from(pair).toString('base64')}` };
  }

  async #pull(
    id: string,
    { chart: { spec } }: ChartReference,
    { basic, ca }: Login,
    isFree: boolean,
  ): Promise<FetchedChart> {
    const { repositories, parse, fetchMs } = this.#options;
    const downloader = new Downloader({
      allowed: isFree ? undefined : repositories,
      ca,
      timeoutMs: fetchMs,
      signal: this.#signal,
    });
    try {
      const pull = spec.repo.startsWith('oci:') ? pullFromRegistry : pullFromRepository;
      const { version, archive } = await pull({ spec, basic, downloader, parse });
      const digest = `sha256:${createHash('sha256').update(archive).digest('hex')}`;
      return {
        id,
        version,
        digest,
        archive: { ...(await parse('inspect', archive)), data: archive.toString('base64') },
      };
    } finally {
      await downloader.close();
    }
  }
}
