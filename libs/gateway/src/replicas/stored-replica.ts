import type { ReplicaLease } from '@umbra/delivery';

const DEAD_AFTER_MS = 20_000;

export type Page = Pick<ReplicaLease, 'clusters'>;

/** What the store holds of one replica: its lease, and the further pages of its clusters. */
export class StoredReplica {
  lease: ReplicaLease | undefined;
  /** When its lease was last seen to be renewed, by this process's clock. */
  seenAt = performance.now();
  /** By their keys. The lease is one of them. */
  readonly pages = new Map<string, readonly string[]>();
  /** On how many pages each cluster is. One that reconnects can be on two until both are written. */
  readonly clusters = new Map<string, number>();

  constructor(readonly key: string) {}

  get isOverdue(): boolean {
    return performance.now() - this.seenAt >= DEAD_AFTER_MS;
  }

  get isAlive(): boolean {
    return this.lease !== undefined && !this.isOverdue;
  }

  absorb(key: string, page: Page | undefined): void {
    for (const uid of page?.clusters ?? []) this.#count(uid, 1);
    for (const uid of this.pages.get(key) ?? []) this.#count(uid, -1);
    if (page) this.pages.set(key, page.clusters);
    else this.pages.delete(key);
    if (key !== this.key) return;
    this.lease = page as ReplicaLease | undefined;
    this.seenAt = performance.now();
  }

  #count(clusterUid: string, change: number): void {
    const count = (this.clusters.get(clusterUid) ?? 0) + change;
    if (count > 0) this.clusters.set(clusterUid, count);
    else this.clusters.delete(clusterUid);
  }
}
