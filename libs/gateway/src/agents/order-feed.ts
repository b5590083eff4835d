import { BATCH_BYTES, type ObjectKey, type Order } from '@umbra/api';
import { stageOf } from '@umbra/interpreter';
import type { Tunnel } from '@umbra/tunnel';
import { LRUCache } from 'lru-cache';
import type { Fleet } from '../../../fleet/src/context.js';
import { decide } from '../../../delivery/src/orders/order.js';

/** Bounds the work for one batch, which requests have to wait for, to a few milliseconds. */
const BATCH_KEYS = 128;

/** An edit goes to every cluster at about the same time, and is encoded once for all. */
const encoded = new LRUCache<string, string>({
  maxSize: 8 * 1024 * 1024,
  max: 500,
  sizeCalculation: (text) => text.length,
});

function encode(order: Order): string {
  const memoKey = `${order.key} ${order.apiVersion} ${order.stamp}`;
  let text = encoded.get(memoKey);
  if (text === undefined) encoded.set(memoKey, (text = JSON.stringify(order)));
  return text;
}

/** Sends one agent the orders that differ from those it has. */
export class OrderFeed {
  readonly #fleet: Fleet;
  readonly #clusterUid: string;
  readonly #tunnel: Tunnel;
  readonly #sent: Map<ObjectKey, string>;
  #dirty: Set<ObjectKey>;
  #flushing = false;
  #started = false;

  constructor(fleet: Fleet, clusterUid: string, tunnel: Tunnel, stamps: Iterable<[ObjectKey, string]>) {
    this.#fleet = fleet;
    this.#clusterUid = clusterUid;
    this.#tunnel = tunnel;
    this.#sent = new Map(stamps);
    this.#dirty = new Set([...this.#sent.keys(), ...fleet.index.ledgers.keysFor(clusterUid)]);
    this.mark([]);
  }

  mark(keys: readonly ObjectKey[]): void {
    for (const key of keys) this.#dirty.add(key);
    if (this.#flushing) return;
    this.#flushing = true;
    this.#flush().catch((err: unknown) => {
      this.#fleet.log.warn({ err, cluster: this.#clusterUid }, 'cannot send orders');
      this.#tunnel.close('the hub cannot work out its orders');
    });
  }

  async #flush(): Promise<void> {
    const turns = this.#fleet.turns.orders;
    let keys: ObjectKey[] = [];
    let at = 0;
    while (at < keys.length || this.#dirty.size > 0 || !this.#started) {
      at = await turns.take(() => {
        if (at < keys.length) return this.#sendBatch(keys, at);
        keys = [...this.#dirty].sort((a, b) => stageOf(a) - stageOf(b));
        this.#dirty = new Set();
        return this.#sendBatch(keys, 0);
      });
      await this.#tunnel.drained();
    }
    this.#flushing = false;
  }

  /** Gives the index of the first key that did not fit. */
  async #sendBatch(keys: readonly ObjectKey[], start: number): Promise<number> {
    const { cache, metrics } = this.#fleet;
    let batch = this.#collect(keys, start);
    if (batch.orders.some(({ action }) => action === 'remove')) {
      // A replica that was paused wakes with an old cache, and must not remove on its word.
      const { revision } = cache;
      await cache.sync();
      if (cache.revision !== revision) batch = this.#collect(keys, start);
    }
    const { orders, forget, next } = batch;
    const complete = next === keys.length;
    if (orders.length + forget.length === 0 && (this.#started || !complete)) return next;
    this.#started ||= complete;
    for (const key of forget) this.#sent.delete(key);
    for (const { key, stamp, action } of orders) {
      this.#sent.set(key, stamp);
      metrics.orders.inc({ action });
    }
    const head = JSON.stringify({ type: 'orders', revision: cache.revision, forget, complete });
    this.#tunnel.send(`${head.slice(0, -1)},"orders":[${orders.map(encode).join()}]}`);
    return next;
  }

  #collect(keys: readonly ObjectKey[], start: number): { orders: Order[]; forget: ObjectKey[]; next: number } {
    const { index } = this.#fleet;
    const cluster = index.clusters.get(this.#clusterUid);
    const batch = { orders: [] as Order[], forget: [] as ObjectKey[], next: cluster ? start : keys.length };
    const end = Math.min(keys.length, start + BATCH_KEYS);
    for (let bytes = 0; cluster && bytes < BATCH_BYTES && batch.next < end; batch.next++) {
      const key = keys[batch.next] as ObjectKey;
      const { order } = decide(index, key, cluster);
      if (order?.stamp === this.#sent.get(key)) continue;
      if (order) batch.orders.push(order);
      else batch.forget.push(key);
      bytes += order ? encode(order).length : key.length;
    }
    return batch;
  }
}
