import type { ObjectKey } from '@umbra/api';
import type { CacheChange, Cached } from '@umbra/apiserver';
import { BOUND, parseReportKey, type StoredBound, type StoreView } from '../schema.js';
import { MultiMap } from './multimap.js';

type Stored = Cached<StoredBound>;

/** The stored bound resources, by template, by cluster and by their own key. */
export class BoundIndex {
  readonly byRoot = new MultiMap<ObjectKey, Stored>();
  readonly byCluster = new MultiMap<string, Stored>();
  readonly byKey = new MultiMap<ObjectKey, Stored>();

  /** The size of what each cluster has. */
  readonly bytes = new Map<string, number>();

  constructor(records: StoreView) {
    for (const collection of records.collections()) {
      if (collection.startsWith(BOUND))
        for (const record of records.list<StoredBound>(collection)) this.#index(record, 'add');
    }
  }

  absorb({ collection, previous, current }: CacheChange): void {
    if (!collection.startsWith(BOUND)) return;
    if (previous) this.#index(previous as Stored, 'delete');
    if (current) this.#index(current as Stored, 'add');
  }

  #index(record: Stored, operation: 'add' | 'delete'): void {
    const { key, clusterUid } = parseReportKey(record.key);
    const bytes = (this.bytes.get(clusterUid) ?? 0) + (operation === 'add' ? 1 : -1) * record.value.object.length;
    if (bytes > 0) this.bytes.set(clusterUid, bytes);
    else this.bytes.delete(clusterUid);
    this.byKey[operation](key, record);
    this.byCluster[operation](clusterUid, record);
    for (const { root } of record.value.bindings) this.byRoot[operation](root, record);
  }
}
