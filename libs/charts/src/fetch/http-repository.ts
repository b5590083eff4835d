import { ChartError } from '../chart-error.js';
import { bodyOf, linkFrom } from './downloader.js';
import { MAX_ARCHIVE_BYTES, type Pull, type Pulled } from './source.js';
import { chooseVersion } from './versions.js';

const MAX_INDEX_BYTES = 64 * 2 ** 20;

export async function pullFromRepository({ spec, basic, downloader, parse }: Pull): Promise<Pulled> {
  const folder = new URL(spec.repo);
  folder.pathname = folder.pathname.replace(/\/?$/, '/');
  const login = basic === undefined ? undefined : { origin: folder.origin, authorization: basic };
  const get = async (link: string, what: string, maxBytes: number): Promise<Buffer> =>
    bodyOf(await downloader.get(linkFrom(folder, link), { what, maxBytes, login }), what);

  const index = await get(`index.yaml${folder.search}`, "the repository's index", MAX_INDEX_BYTES);
  const links = new Map(await parse('versionsIn', index, spec.chart));
  if (links.size === 0) throw new ChartError('ChartNotFound', `the repository has no chart named ${spec.chart}`);
  const version = chooseVersion(spec.chart, [...links.keys()], spec.version);
  return { version, archive: await get(links.get(version) ?? '', "the chart's archive", MAX_ARCHIVE_BYTES) };
}
