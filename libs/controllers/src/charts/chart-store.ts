import type { WatchCache } from '@umbra/apiserver';
import { ChartError, referenceId, type FetchedChart, type PreparedChart } from '@umbra/charts';
import { parseKey, type ObjectKey } from '@umbra/api';
import {
  CHART_ARCHIVES,
  CHART_OBJECTS,
  CHART_VERSIONS,
  pieceKeys,
  referenceOf,
  RELEASES,
  renderPlain,
  RENDERS,
  type ChartVersion,
  type DeliveryIndex,
  type Release,
  type StoredArchive,
  type Template,
} from '@umbra/delivery';
import { hasCode, messageOf, type User } from '@umbra/kube';
import { eachAtOnce } from '@umbra/runtime';

const PIECE_CHARS = 512 * 1024;

export type ChartQuota = {
  /** Why the hub may not store so many more bytes in a namespace, for what these users wrote. */
  denial(namespace: string, bytes: number, writers: readonly User[]): string | undefined;
};

/** The versions of a HelmChart that may yet be sent: the one that is on the hub, and those of kept Revisions. */
function versionsOf(index: DeliveryIndex, key: ObjectKey): Template[] {
  const recorded = [...index.ledgers.holding(key)].flatMap((id) =>
    [...index.histories.of(id).partsOf(key)].flatMap(({ part }) => (part.type === 'template' ? { ...part, key } : [])),
  );
  return [...recorded, ...[index.templates.get(key) ?? []].flat()];
}

/** Stores archives and renders, and deletes those that nothing needs. Each is written once, and never changed. */
export class ChartStore {
  readonly #cache: WatchCache;
  readonly #index: DeliveryIndex;
  readonly #quota: ChartQuota;
  /** What the last sweep found unneeded, and nothing has asked for since. */
  #unneeded = new Set<string>();

  constructor(cache: WatchCache, index: DeliveryIndex, quota: ChartQuota) {
    this.#quota = quota;
    this.#cache = cache;
    this.#index = index;
  }

  /** Throws unless the HelmChart's namespace has room for what is new in an archive and, if given, in a render. */
  checkRoom(
    chart: ObjectKey,
    writers: readonly User[],
    { digest, archive }: FetchedChart,
    render?: PreparedChart,
  ): void {
    let bytes = this.#cache.get(`${CHART_ARCHIVES}/${digest}`) ? 0 : archive.data.length;
    for (const object of render?.content.objects ?? [])
      if (!this.#cache.get(`${CHART_OBJECTS}/${object.digest}`))
        bytes += JSON.stringify(render?.objects.get(object.key) ?? '').length;
    const denial = this.#quota.denial(parseKey(chart).namespace, bytes, writers);
    if (denial) throw new ChartError('TooLarge', denial);
  }

  async keepChart(chart: ObjectKey, { id, version, digest, archive }: FetchedChart): Promise<void> {
    const { data, ...facts } = archive;
    const pieces = Math.ceil(data.length / PIECE_CHARS);
    for (const [at, key] of pieceKeys(digest, pieces).entries())
      if (!this.#isKept(key)) await this.#keep(key, data.slice(at * PIECE_CHARS, (at + 1) * PIECE_CHARS));
    await this.#keep(`${CHART_ARCHIVES}/${digest}`, { ...facts, pieces } satisfies StoredArchive);
    await this.#keep(`${CHART_VERSIONS}/${id}`, { chart, version, digest, at: Date.now() } satisfies ChartVersion);
  }

  async keepRender({ inputs, fetched, render, content, objects }: PreparedChart): Promise<void> {
    await this.keepChart(inputs.key, fetched);
    await eachAtOnce(content.objects, 8, ({ key, digest }) =>
      this.#keep(`${CHART_OBJECTS}/${digest}`, objects.get(key)),
    );
    await this.#keep(`${RENDERS}/${render}`, content);
  }

  /** It takes two sweeps to delete a record, since a render is stored a moment before the release that needs it. */
  async sweep(): Promise<void> {
    const needed = this.#needed();
    const keys = [CHART_VERSIONS, RENDERS, CHART_ARCHIVES, CHART_OBJECTS].flatMap((collection) =>
      [...this.#cache.list(collection)].flatMap(({ key }) => (needed.has(key) ? [] : key)),
    );
    const due = keys.filter((key) => this.#unneeded.has(key));
    this.#unneeded = new Set(keys);
    for (const key of due)
      await this.#cache.update(key, (current) => (current && this.#unneeded.has(key) ? null : undefined));
  }

  #isKept(key: string): boolean {
    return this.#cache.get(key) !== undefined && !this.#unneeded.has(key);
  }

  async #keep(key: string, value: unknown): Promise<void> {
    if (this.#isKept(key)) return;
    this.#unneeded.delete(key);
    await this.#cache
      .update(key, (current) => (current ? undefined : value))
      .catch((error: unknown) => {
        throw hasCode(error, 413)
          ? new ChartError('TooLarge', `the store cannot hold the chart: ${messageOf(error)}`)
          : error;
      });
  }

  #needed(): Set<string> {
    const needed = new Set<string>();
    const renders = new Set<string | undefined>();
    for (const { value } of this.#cache.list<Release>(RELEASES)) {
      const { version, definitions, objects, operation, applied, hooks } = value;
      needed.add(`${CHART_VERSIONS}/${version}`);
      for (const id of [definitions, objects, operation?.render, ...applied.map(({ render }) => render)])
        renders.add(id);
      for (const { digest } of Object.values(hooks)) needed.add(`${CHART_OBJECTS}/${digest}`);
    }
    for (const id of renders) {
      needed.add(`${RENDERS}/${id}`);
      for (const { digest } of this.#index.releases.render(id)?.objects ?? []) needed.add(`${CHART_OBJECTS}/${digest}`);
    }
    for (const { key, value } of this.#cache.list<ChartVersion>(CHART_VERSIONS)) {
      // What an override may choose is not worked out. Whatever was fetched since the oldest kept version was written stays.
      const isNeeded = (template: Template): boolean =>
        template.changedAt <= value.at ||
        key === `${CHART_VERSIONS}/${referenceId(referenceOf({ template, rendered: renderPlain(template) }))}`;
      if (!needed.has(key) && !versionsOf(this.#index, value.chart).some(isNeeded)) continue;
      const archive = `${CHART_ARCHIVES}/${value.digest}`;
      const { pieces = 0 } = this.#cache.get<StoredArchive>(archive)?.value ?? {};
      for (const kept of [key, archive, ...pieceKeys(value.digest, pieces)]) needed.add(kept);
    }
    return needed;
  }
}
