import { parseKey, type ObjectKey, type Order } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import { messageOf, StatusError, type KubeObject } from '@umbra/kube';
import type { WorkQueue } from '@umbra/runtime';
import type { Logger } from 'pino';
import { mayPass } from '../errors.js';
import type { Outcome, Reporter } from '../hub/reporter.js';
import type { AgentMetrics } from '../metrics.js';
import { ManagedWatch } from './managed-watch.js';
import type { Seen } from './ownership.js';
import { createApplyQueue } from './queue.js';
import { apply, describing, isOurs, isUndisturbed, remove, whileHeld } from './reconcile.js';
import type { Writes } from './writes.js';

export type ApplierOptions = {
  writes: Writes;
  reporter: Reporter;
  /** If set, the only namespaces that the agent has rights in. */
  namespaces: string[] | undefined;
  refuseAccess: boolean;
  metrics: AgentMetrics;
  log: Logger;
  /** Told of each object as it is in the cluster, or that it is not. */
  onLive(key: ObjectKey, live: KubeObject | undefined): void;
};

/** `held` changes nothing. `offline` keeps objects as they were ordered, but a removal may since have been called off. */
export type Mode = 'held' | 'offline' | 'online';

const MAX_MESSAGE_CHARS = 1024;

/** A failing webhook or a timeout may pass too, but it is the cluster's answer about this object, so users are told. */
const isAboutTheObject = (error: unknown): boolean =>
  error instanceof StatusError && error.code >= 500 && error.code !== 503;

/** Brings each object to what its order says, and keeps it there. */
export class Applier {
  readonly orders = new Map<ObjectKey, Order>();
  readonly watches = new Map<string, ManagedWatch>();
  readonly #options: ApplierOptions;
  readonly #stopped = new AbortController();
  readonly #queue: WorkQueue<ObjectKey> = createApplyQueue({
    work: async (key) => {
      if ((await this.#work(key)) === 'again') this.#queue.addWithBackoff(key);
    },
    onError: (err, object) => this.#options.log.error({ err, object }, 'cannot handle an order'),
    charsOf: (key) => JSON.stringify(this.orders.get(key) ?? null).length,
    signal: this.#stopped.signal,
  });
  readonly #receivedAt = new Map<ObjectKey, number>();
  #mode: Mode = 'offline';

  constructor(options: ApplierOptions) {
    this.#options = options;
  }

  get depth(): number {
    return this.#queue.waiting + this.#queue.running;
  }

  setMode(mode: Mode): void {
    const before = this.#mode;
    this.#mode = mode;
    for (const { key, action } of this.orders.values())
      if (before === 'held' ? mode !== 'held' : mode === 'online' && action === 'remove') this.#queue.add(key);
  }

  receive(orders: readonly Order[], forget: readonly ObjectKey[]): void {
    for (const key of forget) {
      for (const map of [this.orders, this.#receivedAt]) map.delete(key);
      this.#queue.forget(key);
      this.#options.reporter.forget(key);
      this.#options.onLive(key, undefined);
    }
    for (const order of orders) {
      this.orders.set(order.key, order);
      this.#receivedAt.set(order.key, performance.now());
      this.#queue.forget(order.key);
    }
    for (const { key } of orders) this.#queue.add(key);
  }

  /** Ends the watches of kinds that no order is about any more. */
  trimWatches(): void {
    const needed = new Set([...this.orders.values()].map((order) => this.#watchId(order)));
    for (const [id, watch] of this.watches) if (!needed.has(id) && this.#mode === 'online') watch.stop();
  }

  stop(): void {
    this.#mode = 'held';
    this.#stopped.abort();
    for (const watch of this.watches.values()) watch.stop();
  }

  async watchFor(order: Order): Promise<ManagedWatch> {
    const { writes, namespaces } = this.#options;
    const { kind, namespace } = parseKey(order.key);
    if (namespaces && !namespaces.includes(namespace))
      throw new Error(`this agent is limited to the namespaces ${namespaces.join(', ')}`);
    const id = this.#watchId(order);
    let watch = this.watches.get(id);
    if (!watch) {
      const created: ManagedWatch = new ManagedWatch(
        writes.cluster,
        { apiVersion: order.apiVersion, kind, namespace: namespaces && namespace },
        {
          see: (live) => writes.see(live),
          onChange: (key) => this.#changed(key, created.seen.get(key)),
          onGone: (key, last) => this.#gone(key, last),
          onEnd: () => {
            this.watches.delete(id);
            for (const key of created.seen.keys()) this.#changed(key, undefined);
          },
        },
      );
      this.watches.set(id, (watch = created));
    }
    await watch.synced;
    return watch;
  }

  #watchId({ key, apiVersion }: Order): string {
    const { kind, namespace } = parseKey(key);
    return `${apiVersion} ${kind} ${this.#options.namespaces ? namespace : ''}`;
  }

  #changed(key: ObjectKey, seen: Seen | undefined): void {
    const order = this.orders.get(key);
    if (!order || order.action === 'remove') return;
    const last = this.#options.reporter.receiptOf(key);
    const settled = last?.state === 'Applied' && order.action === 'apply' && last.digest === order.digest;
    if (settled && seen && isUndisturbed(seen, last)) this.#publish(describing(key, seen, last));
    // This may be the event of a write whose reply is on its way. Only what calls for another write backs off.
    else if (settled || (last && last.state !== 'Applied')) this.#queue.addWithBackoff(key);
    else this.#queue.add(key);
  }

  /** The last state of something that runs once decides whether it has run, so it is noted before anything else. */
  #gone(key: ObjectKey, seen: Seen | undefined): void {
    const last = this.#options.reporter.receiptOf(key);
    if (
      seen &&
      last &&
      last.uid === seen.object.metadata.uid &&
      this.orders.has(key) &&
      traitsOf(parseKey(key).groupKind).runsOnce
    ) {
      const outcome = describing(key, seen, last);
      // One that was deleted before it finished has not run.
      this.#options.reporter.report(
        outcome.receipt.finished ? outcome : { receipt: { ...last, finished: false }, object: seen.object },
      );
    }
    this.#changed(key, undefined);
  }

  #publish(outcome: Outcome): void {
    this.#options.reporter.report(outcome);
    this.#options.onLive(outcome.receipt.key, outcome.object);
  }

  async #work(key: ObjectKey): Promise<'done' | 'again'> {
    const { reporter, metrics, log } = this.#options;
    const order = this.orders.get(key);
    if (!order || this.#mode === 'held' || (order.action === 'remove' && this.#mode !== 'online')) return 'done';
    let outcome: Outcome | undefined;
    try {
      outcome = await this.#carryOut(order);
    } catch (error) {
      if ((mayPass(error) && !isAboutTheObject(error)) || order.action === 'hold') return 'again';
      outcome = this.#failure(order, messageOf(error).slice(0, MAX_MESSAGE_CHARS));
      if (outcome.receipt.message !== reporter.receiptOf(key)?.message)
        log.warn({ object: key, reason: outcome.receipt.message }, 'cannot carry out an order');
    }
    if (!outcome || !this.orders.has(key)) return 'done';
    this.#publish(outcome);
    const { state } = outcome.receipt;
    const receivedAt = this.#receivedAt.get(key);
    if (receivedAt !== undefined && this.orders.get(key) === order && this.#receivedAt.delete(key))
      metrics.delivery.observe({ state }, (performance.now() - receivedAt) / 1000);
    if (outcome.repaired) metrics.repairs.inc();
    // Events that came during the write were judged by the receipt before it.
    const seen = this.watches.get(this.#watchId(order))?.seen.get(key);
    if (
      state === 'Applied' &&
      outcome.receipt.fields !== undefined &&
      outcome.object &&
      seen?.object !== outcome.object
    )
      this.#changed(key, seen);
    return order.action !== 'hold' && (state === 'Failed' || state === 'Conflict') ? 'again' : 'done';
  }

  async #carryOut(order: Order): Promise<Outcome | undefined> {
    const { writes, reporter, refuseAccess, namespaces } = this.#options;
    const { key } = order;
    if (order.action === 'remove') {
      const unreachable = namespaces && !namespaces.includes(parseKey(key).namespace);
      return unreachable
        ? { receipt: { key, digest: order.digest, state: 'Removed' } }
        : remove(order, { writes, last: reporter.receiptOf(key) });
    }
    if (
      order.action === 'apply' &&
      order.access &&
      (refuseAccess || (namespaces && !namespaces.includes(parseKey(key).namespace)))
    )
      return this.#refuse(order);
    const watch = await this.watchFor(order);
    if (this.orders.get(key) !== order || this.#mode === 'held') return undefined;
    const situation = {
      writes,
      watch,
      last: reporter.receiptOf(key),
      isDelivered: (other: ObjectKey) => reporter.receiptOf(other)?.state === 'Applied',
    };
    return order.action === 'hold' ? whileHeld(key, situation) : apply(order, situation);
  }

  /** RBAC that was accepted under an earlier setting is taken out too. */
  async #refuse(order: Extract<Order, { action: 'apply' }>): Promise<Outcome> {
    const { writes, reporter } = this.#options;
    const last = reporter.receiptOf(order.key);
    const outcome =
      last?.fields === undefined
        ? undefined
        : await remove({ ...order, action: 'remove', onRemove: 'Delete' }, { writes, last });
    return {
      receipt: {
        ...outcome?.receipt,
        key: order.key,
        digest: order.digest,
        state: 'Removed',
        message: "this cluster refuses the hub's RBAC",
      },
    };
  }

  /** What is known of the object is kept, so that a failure neither hides it nor lets a finished Job run again. */
  #failure(order: Exclude<Order, { action: 'hold' }>, message: string): Outcome {
    const { key, digest } = order;
    const last = this.#options.reporter.receiptOf(key);
    const seen = this.watches.get(this.#watchId(order))?.seen.get(key);
    const failed = { digest, state: 'Failed', message } as const;
    if (seen && isOurs(seen, last)) return describing(key, seen, { ...failed, templateUid: last?.templateUid });
    return { receipt: last?.finished || order.action === 'remove' ? { ...last, key, ...failed } : { key, ...failed } };
  }
}
