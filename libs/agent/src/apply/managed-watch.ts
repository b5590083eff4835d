import { keyOf, type ObjectKey } from '@umbra/api';
import type { Client, Collection } from '@umbra/client';
import type { KubeObject } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import { MANAGED_SELECTOR, type Seen } from './ownership.js';

export type WatchHooks = {
  see(live: KubeObject): Seen;
  onChange(key: ObjectKey): void;
  onGone(key: ObjectKey, last: Seen | undefined): void;
  onEnd(): void;
};

const versionOf = ({ metadata }: KubeObject): number => Number(metadata.resourceVersion);

/** The objects of one kind that carry Umbra's label. Nothing else of the cluster is ever held. */
export class ManagedWatch {
  /** Resolves once it has listed, and rejects if it cannot. */
  readonly synced: Promise<void>;
  readonly seen = new Map<ObjectKey, Seen>();
  readonly #hooks: WatchHooks;
  readonly #stop = new AbortController();
  /** The reply to a write can arrive after the event that says the object is gone. */
  readonly #deletedAt = new LRUCache<ObjectKey, number>({ max: 256, ttl: 60_000 });
  /** While it lists again: what was there before, and has yet to turn up. */
  #unconfirmed: Set<ObjectKey> | undefined;

  constructor(cluster: Client, collection: Collection, hooks: WatchHooks) {
    this.#hooks = hooks;
    this.synced = new Promise((resolve, reject) => {
      this.#follow(cluster, collection, resolve)
        .catch(reject)
        .finally(() => hooks.onEnd());
    });
    this.synced.catch(() => undefined);
  }

  stop(): void {
    this.#stop.abort();
  }

  /** Takes in a reply or an event, unless it is older than what is known. Says whether it was news. */
  record(live: KubeObject): boolean {
    const key = keyOf(live);
    const known = this.seen.get(key)?.object;
    // A list is believed over what came before it, since a restored cluster goes back in time.
    const relisted =
      this.#unconfirmed?.delete(key) === true && known !== undefined && versionOf(known) !== versionOf(live);
    if (!relisted && versionOf(live) <= (known ? versionOf(known) : (this.#deletedAt.get(key) ?? 0))) return false;
    this.seen.set(key, this.#hooks.see(live));
    return true;
  }

  async #follow(cluster: Client, collection: Collection, onSynced: () => void): Promise<void> {
    for await (const event of cluster.watch(collection, {
      labelSelector: MANAGED_SELECTOR,
      signal: this.#stop.signal,
    })) {
      if (event.type === 'RESYNC') {
        this.#unconfirmed = new Set(this.seen.keys());
      } else if (event.type === 'SYNCED') {
        for (const key of this.#unconfirmed ?? []) this.#drop(key);
        this.#unconfirmed = undefined;
        onSynced();
      } else if (event.type !== 'DELETED') {
        if (this.record(event.object)) this.#hooks.onChange(keyOf(event.object));
      } else {
        const key = keyOf(event.object);
        const known = this.seen.get(key)?.object;
        if (known && versionOf(known) > versionOf(event.object)) continue;
        this.#deletedAt.set(key, versionOf(event.object));
        this.#drop(key, event.object);
      }
    }
    throw new Error('the watch was stopped');
  }

  #drop(key: ObjectKey, last?: KubeObject): void {
    this.seen.delete(key);
    this.#hooks.onGone(key, last && this.#hooks.see(last));
  }
}
