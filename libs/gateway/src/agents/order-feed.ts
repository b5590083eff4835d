import { lacksAbility, type ObjectKey, type Order } from '@umbra/api';
import type { WatchCache } from '@umbra/apiserver';
import { decide, isChart, reportOf, runningDigest, type DeliveryState, type IndexedCluster } from '@umbra/delivery';
import { stageOf } from '@umbra/interpreter';
import type { TimeSlicer } from '@umbra/runtime';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { Counter } from 'prom-client';
import type { AgentConnection } from './connection.js';
import { SentOrders, type Premise } from './sent-orders.js';

/** Bounds the work for one batch, which requests have to wait for, to a few milliseconds. */
const BATCH_KEYS = 128;

/** How soon a removal that waits its turn is looked at again: soon after a report, and ever less often without one. */
const LOOK_AGAIN = { firstMs: 100, maxMs: 1000 };

/** An edit goes to every cluster at about the same time, and is encoded once for all. */
const encoded = new LRUCache<string, string>({
  maxSize: 8 * 1024 * 1024,
  max: 500,
  sizeCalculation: (text) => text.length,
});

function encode(order: Order): string {
  const unstamped = order.action === 'apply' && [order.group, order.namespaceLabels];
  const memoKey = `${order.key} ${order.apiVersion} ${order.stamp} ${JSON.stringify(unstamped)}`;
  let text = encoded.get(memoKey);
  if (text === undefined) encoded.set(memoKey, (text = JSON.stringify(order)));
  return text;
}

function premiseOf({ index }: DeliveryState, key: ObjectKey, cluster: IndexedCluster): Premise {
  const { digest, lastDigest } = reportOf(index, key, cluster)?.value ?? {};
  return {
    answered: digest || lastDigest,
    running: runningDigest({ index, cluster }, key) ?? '',
    isChecked: !lacksAbility(cluster.status, 'Preconditions'),
  };
}

/** The objects whose orders are being worked out, and how many of them are done. */
type Round = { keys: readonly ObjectKey[]; at: number };

export type OrderFeedOptions = {
  cache: Pick<WatchCache, 'revision' | 'sync'>;
  state: () => DeliveryState;
  slicer: TimeSlicer;
  batchBytes: () => number;
  /** Counts orders, by action. */
  sent: Counter;
  log: Logger;
};

/** Sends one agent the orders that differ from those it has. */
export class OrderFeed {
  readonly #options: OrderFeedOptions;
  readonly #clusterUid: string;
  readonly #tunnel: AgentConnection;
  readonly #sent: SentOrders;
  /** The objects whose orders depend on what the cluster reports of them. */
  readonly #followReports = new Set<ObjectKey>();
  /** The objects whose changes wait at a gate, which news of any other object can open. */
  readonly #gated = new Set<ObjectKey>();
  readonly #waitingRemovals = new Set<ObjectKey>();
  #nextLook: { timer: NodeJS.Timeout; delayMs: number } | undefined;
  #isOpen = true;
  readonly #dirty: Set<ObjectKey>;
  #round: Round | undefined;
  #flushing = false;
  #mayHaveOpened = false;
  /** Whether the agent has been told once that it has all its orders, which it waits for before removing anything. */
  #started = false;

  constructor(
    options: OrderFeedOptions,
    clusterUid: string,
    tunnel: AgentConnection,
    stamps: Iterable<[ObjectKey, string]>,
  ) {
    this.#options = options;
    this.#clusterUid = clusterUid;
    this.#tunnel = tunnel;
    this.#sent = new SentOrders(stamps);
    this.#dirty = new Set([...this.#sent.keys(), ...options.state().index.ledgers.keysFor(clusterUid)]);
    this.mark([]);
    void tunnel.closed.then(() => {
      this.#isOpen = false;
      clearTimeout(this.#nextLook?.timer);
    });
  }

  /** To be called when a report from this cluster has been stored. */
  reported(key: ObjectKey): void {
    if (this.#followReports.has(key)) this.mark([key]);
    else if (this.#gated.size > 0) this.mark([]);
    if (this.#waitingRemovals.size > 0) this.#lookAgainIn(LOOK_AGAIN.firstMs);
  }

  mark(keys: readonly ObjectKey[]): void {
    for (const key of keys) this.#dirty.add(key);
    this.#mayHaveOpened = true;
    if (this.#flushing) return;
    this.#flushing = true;
    this.#options.slicer.post(this.#flushInTurn);
  }

  #lookAgainIn(delayMs: number): void {
    if (!this.#isOpen || (this.#nextLook && this.#nextLook.delayMs <= delayMs)) return;
    clearTimeout(this.#nextLook?.timer);
    const look = (): void => {
      this.#nextLook = undefined;
      if (this.#waitingRemovals.size === 0) return;
      this.mark([...this.#waitingRemovals]);
      this.#lookAgainIn(Math.min(LOOK_AGAIN.maxMs, 2 * delayMs));
    };
    this.#nextLook = { timer: setTimeout(look, delayMs), delayMs };
  }

  readonly #flushInTurn = (): void => {
    this.#flush().catch((err: unknown) => {
      this.#options.log.warn({ err, cluster: this.#clusterUid }, 'cannot send orders');
      this.#tunnel.close('the hub cannot work out its orders');
    });
  };

  /** Sends one batch, and joins the line again if there may be more. */
  async #flush(): Promise<void> {
    const { keys, at } = this.#round ?? this.#beginRound();
    const next = await this.#sendBatch(keys, at);
    this.#round = next < keys.length ? { keys, at: next } : undefined;
    await this.#tunnel.drained();
    this.#flushing = this.#round !== undefined || this.#dirty.size > 0 || (this.#mayHaveOpened && this.#gated.size > 0);
    if (this.#flushing) this.#options.slicer.post(this.#flushInTurn);
  }

  #beginRound(): Round {
    for (const key of this.#gated) this.#dirty.add(key);
    this.#mayHaveOpened = false;
    const keys = [...this.#dirty].sort((a, b) => stageOf(a) - stageOf(b));
    this.#dirty.clear();
    return { keys, at: 0 };
  }

  /** Gives the index of the first key that did not fit. */
  async #sendBatch(keys: readonly ObjectKey[], start: number): Promise<number> {
    const { cache, sent } = this.#options;
    let batch = this.#collect(keys, start);
    if (batch.orders.some(({ action }) => action === 'remove')) {
      // A replica that was suspended wakes with an old cache, so it catches up before it orders a removal.
      const { revision } = cache;
      await cache.sync();
      if (cache.revision !== revision) batch = this.#collect(keys, start);
    }
    const { orders, forget, next } = batch;
    const complete = next === keys.length;
    if (orders.length + forget.length === 0 && (this.#started || !complete)) return next;
    this.#started ||= complete;
    for (const key of forget) this.#sent.note(key, undefined);
    for (const order of orders) {
      this.#sent.note(order.key, order);
      sent.inc({ action: order.action });
    }
    const head = JSON.stringify({ type: 'orders', revision: cache.revision, forget, complete });
    this.#tunnel.send(`${head.slice(0, -1)},"orders":[${orders.map(encode).join()}]}`);
    return next;
  }

  #collect(keys: readonly ObjectKey[], start: number): { orders: Order[]; forget: ObjectKey[]; next: number } {
    const state = this.#options.state();
    const cluster = state.index.clusters.get(this.#clusterUid);
    const batch = { orders: [] as Order[], forget: [] as ObjectKey[], next: cluster ? start : keys.length };
    const end = Math.min(keys.length, start + BATCH_KEYS);
    const maxBytes = this.#options.batchBytes();
    for (let bytes = 0; cluster && bytes < maxBytes && batch.next < end; batch.next++) {
      const key = keys[batch.next] as ObjectKey;
      // The leader carries out the orders for a HelmChart. An agent gets only what that renders.
      if (isChart(key)) continue;
      const { order, obstacle, intents, ruling } = decide(state, key, cluster);
      this.#followReports[intents.some(({ followsReport }) => followsReport) ? 'add' : 'delete'](key);
      this.#gated[intents.some(({ isGated }) => isGated) ? 'add' : 'delete'](key);
      if (obstacle && !this.#waitingRemovals.has(key)) this.#lookAgainIn(LOOK_AGAIN.firstMs);
      this.#waitingRemovals[obstacle ? 'add' : 'delete'](key);
      if (this.#sent.has(key, order)) continue;
      const isGuarded = order?.action === 'apply' && ruling?.followsReport;
      const due = isGuarded ? this.#sent.guarded(order, premiseOf(state, key, cluster)) : order;
      if (due) batch.orders.push(due);
      if (!order) batch.forget.push(key);
      bytes += due ? encode(due).length : key.length;
    }
    return batch;
  }
}
