import type { ObjectKey } from '@umbra/api';
import type { CacheChange } from '@umbra/apiserver';
import {
  ENTRIES,
  hasReportPods,
  LEDGERS,
  mayOwnPods,
  parseEntryKey,
  type DeliveryIndex,
  type Ledger,
} from '@umbra/delivery';

/** The workloads of the Subscriptions that have `reportPods`. While none has, a change costs one look-up. */
export class PodOwners {
  readonly #index: DeliveryIndex;
  readonly #onChange: (clusterUids: readonly string[]) => void;
  /** By source. A list is made when it is first asked for, and again after the source's entries have changed. */
  readonly #workloads = new Map<string, ObjectKey[] | undefined>();

  /** `onChange` is told of the clusters for which `in` may give something else now. */
  constructor(index: DeliveryIndex, onChange: (clusterUids: readonly string[]) => void) {
    this.#index = index;
    this.#onChange = onChange;
  }

  in(clusterUid: string): ObjectKey[] | undefined {
    if (this.#workloads.size === 0) return undefined;
    const sources = [...this.#index.ledgers.boundTo(clusterUid)].filter((id) => this.#workloads.has(id));
    return sources.length === 0 ? undefined : sources.flatMap((id) => this.#of(id));
  }

  noteSource(id: string): void {
    if (hasReportPods(this.#index, id) === this.#workloads.has(id)) return;
    if (!this.#workloads.delete(id)) this.#workloads.set(id, undefined);
    this.#onChange(this.#index.ledgers.clusters(id));
  }

  absorb({ collection, key, previous, current }: CacheChange): void {
    if (this.#workloads.size === 0) return;
    if (collection === LEDGERS && this.#workloads.has(key.slice(LEDGERS.length + 1))) {
      const [before, after] = [previous, current].map((record) => (record?.value as Ledger | undefined)?.seats ?? {});
      this.#onChange(Object.keys({ ...before, ...after }).filter((uid) => !before?.[uid] || !after?.[uid]));
    } else if (collection === ENTRIES && !(previous && current)) {
      const { sourceId } = parseEntryKey(key);
      // With no list, the clusters have been told already, and have yet to ask.
      if (!this.#workloads.get(sourceId)) return;
      this.#workloads.set(sourceId, undefined);
      this.#onChange(this.#index.ledgers.clusters(sourceId));
    }
  }

  #of(id: string): ObjectKey[] {
    const index = this.#index;
    const keys =
      this.#workloads.get(id) ?? [...index.ledgers.entries(id).keys()].filter((key) => mayOwnPods(index, key));
    this.#workloads.set(id, keys);
    return keys;
  }
}
