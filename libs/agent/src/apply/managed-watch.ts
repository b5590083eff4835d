import { setMaxListeners } from 'node:events';
import { keyOf, type ObjectKey } from '@umbra/api';
import type { Client, Collection } from '@umbra/client';
import { messageOf, type KubeObject } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import { LRUCache } from 'lru-cache';
import { Waiting } from '../errors.js';
import { MANAGED_SELECTOR, see, type Seen } from './ownership.js';

export type WatchHooks = {
  onChange(key: ObjectKey): void;
  onGone(key: ObjectKey, last: Seen | undefined): void;
  /** It has listed, for the first time or after trouble. */
  onCurrent(): void;
  onEnd(): void;
};

/** How long work waits in place for a list. After that it is put aside until the list has come. */
const PATIENCE_MS = 3000;

const versionOf = ({ metadata }: KubeObject): number => Number(metadata.resourceVersion);

/** The objects of one kind that carry Umbra's label. Nothing else of the cluster is ever held. */
export class ManagedWatch {
  readonly seen = new Map<ObjectKey, Seen>();
  readonly #kind: string;
  readonly #hooks: WatchHooks;
  readonly #stop = new AbortController();
  /** The reply to a write can arrive after the event that says the object is gone. */
  readonly #deletedAt = new LRUCache<ObjectKey, number>({ max: 256, ttl: 60_000 });
  /** While it lists again: what was there before, and has yet to turn up. */
  #unconfirmed: Set<ObjectKey> | undefined;
  /** Present while `seen` may be out of date. `over` aborts when that ends, one way or the other. */
  #gap: { since: number; reason: string; over: AbortController } | undefined;
  #refusal: Error | undefined;

  constructor(cluster: Client, collection: Collection, hooks: WatchHooks) {
    this.#kind = collection.kind;
    this.#hooks = hooks;
    this.#lapse();
    void this.#follow(cluster, collection)
      .catch((error: unknown) => (this.#refusal = error as Error))
      .finally(() => {
        this.#gap?.over.abort();
        hooks.onEnd();
      });
  }

  /** For how long `seen` has been out of date. */
  get staleMs(): number {
    return this.#gap ? performance.now() - this.#gap.since : 0;
  }

  /** Resolves once `seen` is up to date. Throws the cluster's refusal, or `Waiting` if the list takes too long. */
  async current(): Promise<void> {
    if (this.#gap && this.staleMs < PATIENCE_MS) await sleep(PATIENCE_MS - this.staleMs, this.#gap.over.signal);
    if (this.#refusal) throw this.#refusal;
    if (this.#gap) throw new Waiting(`the agent cannot list the kind ${this.#kind}: ${this.#gap.reason}`);
  }

  stop(): void {
    this.#stop.abort();
  }

  /** Takes in a reply or an event, unless it is older than what is known. Says whether it was news. */
  record(live: KubeObject): boolean {
    const key = keyOf(live);
    const known = this.seen.get(key);
    // A list is believed over what came before it, since a restored cluster goes back in time.
    const relisted = this.#unconfirmed?.delete(key) === true;
    const latest = known ? versionOf(known.object) : (this.#deletedAt.get(key) ?? 0);
    if (!relisted && versionOf(live) <= latest) return false;
    const seen = see(live);
    if (versionOf(live) === latest && seen.fields === known?.fields) return false;
    this.seen.set(key, seen);
    return true;
  }

  #lapse(error?: Error): void {
    this.#gap ??= { since: performance.now(), reason: 'the cluster has not answered', over: new AbortController() };
    if (error) this.#gap.reason = messageOf(error);
    setMaxListeners(0, this.#gap.over.signal);
  }

  async #follow(cluster: Client, collection: Collection): Promise<void> {
    for await (const event of cluster.watch(collection, {
      labelSelector: MANAGED_SELECTOR,
      relist: true,
      onError: (error) => this.#lapse(error),
      signal: this.#stop.signal,
    })) {
      if (event.type === 'RESYNC') {
        this.#lapse();
        this.#unconfirmed = new Set(this.seen.keys());
        this.#deletedAt.clear();
      } else if (event.type === 'SYNCED') {
        for (const key of this.#unconfirmed ?? []) this.#drop(key);
        this.#unconfirmed = undefined;
        this.#gap?.over.abort();
        this.#gap = undefined;
        this.#hooks.onCurrent();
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
    throw new Waiting('the watch was stopped');
  }

  #drop(key: ObjectKey, last?: KubeObject): void {
    this.seen.delete(key);
    this.#hooks.onGone(key, last && see(last));
  }
}
