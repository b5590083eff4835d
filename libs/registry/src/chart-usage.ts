import { parseKey } from '@umbra/api';
import type { Cached } from '@umbra/apiserver';
import {
  CHART_ARCHIVES,
  CHART_OBJECTS,
  CHART_VERSIONS,
  parseReleaseKey,
  pieceKeys,
  RELEASES,
  RENDERS,
  type ChartVersion,
  type Release,
  type Render,
  type StoredArchive,
  type StoreView,
} from '@umbra/delivery';

/** What was counted for a record, since the record may be gone by the time that it is counted out. */
type Share = { users: number; bytes: number; parts: string[] };

/** The namespace of the HelmChart that a version or a release is of, and the shared records that it names. */
function chartUseOf(record: Cached): { namespace: string; keys: string[] } | undefined {
  const { key } = record;
  if (key.startsWith(`${CHART_VERSIONS}/`)) {
    const { chart, digest } = record.value as ChartVersion;
    return { namespace: parseKey(chart).namespace, keys: [`${CHART_ARCHIVES}/${digest}`] };
  }
  if (!key.startsWith(`${RELEASES}/`)) return undefined;
  const { definitions, objects, operation, applied } = record.value as Release;
  const renders = [definitions, objects, operation?.render, ...applied.map(({ render }) => render)];
  return {
    namespace: parseKey(parseReleaseKey(key).chart).namespace,
    keys: renders.flatMap((id) => (id === undefined ? [] : `${RENDERS}/${id}`)),
  };
}

/** An archive's pieces, or a render's objects. They are stored before it is. */
function partsOf({ key, value }: Cached): string[] {
  const [collection, digest = '', piece] = key.split('/');
  if (collection === RENDERS) return (value as Render).objects.map((object) => `${CHART_OBJECTS}/${object.digest}`);
  return collection === CHART_ARCHIVES && piece === undefined ? pieceKeys(digest, (value as StoredArchive).pieces) : [];
}

/**
 * The bytes that each namespace's HelmCharts have in the store. Archives, renders and their objects are stored once for
 * all who use them, and count once for each namespace that does.
 */
export class ChartUsage {
  readonly #stored: StoreView;
  readonly #shares = new Map<string, Share>();
  readonly #bytes = new Map<string, number>();

  constructor(stored: StoreView) {
    this.#stored = stored;
  }

  bytesOf(namespace: string): number {
    return this.#bytes.get(namespace) ?? 0;
  }

  count(record: Cached, sign: 1 | -1): void {
    const use = chartUseOf(record);
    if (!use) return;
    this.#add(use.namespace, sign * (record.size ?? 0));
    for (const key of use.keys) this.#share(use.namespace, key, sign);
  }

  #share(namespace: string, key: string, sign: 1 | -1): void {
    const id = `${namespace} ${key}`;
    let share = this.#shares.get(id);
    if (!share) {
      const record = this.#stored.get(key);
      this.#shares.set(id, (share = { users: 0, bytes: record?.size ?? 0, parts: record ? partsOf(record) : [] }));
    }
    const wasUsed = share.users > 0;
    share.users += sign;
    if (wasUsed && share.users > 0) return;
    if (wasUsed) this.#shares.delete(id);
    this.#add(namespace, sign * share.bytes);
    for (const part of share.parts) this.#share(namespace, part, sign);
  }

  #add(namespace: string, bytes: number): void {
    const sum = this.bytesOf(namespace) + bytes;
    if (sum === 0) this.#bytes.delete(namespace);
    else this.#bytes.set(namespace, sum);
  }
}
