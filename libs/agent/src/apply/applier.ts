import { parseKey, type ObjectKey, type Order } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import { messageOf, StatusError, type KubeObject } from '@umbra/kube';
import { WorkQueue } from '@umbra/runtime';
import type { Logger } from 'pino';
import { describeFailure, mayPass, Waiting } from '../errors.js';
import type { Outcome, Reporter } from '../hub/reporter.js';
import type { AgentMetrics } from '../metrics.js';
import { Pacer } from '../pacing/pacer.js';
import { Waits } from '../pacing/waits.js';
import { Contention, FIGHT } from './contention.js';
import type { FinishedJobs } from './finished-jobs.js';
import { ManagedWatch } from './managed-watch.js';
import { isOurs, isUndisturbed, templateUidOf, type Seen } from './ownership.js';
import { DRIFTED, Preconditions } from './precondition.js';
import { describing, whileHeld } from './receipts.js';
import { apply, type Result } from './reconcile.js';
import { remove } from './remove.js';
import type { ApplyOrder, Writes } from './writes.js';

export type ApplierOptions = {
  writes: Writes;
  reporter: Reporter;
  finishedJobs: FinishedJobs;
  apiServer: { readonly isSlow: boolean; readonly isDown: boolean };
  /** If set, the only namespaces that the agent has rights in. */
  namespaces: string[] | undefined;
  refuseAccess: boolean;
  metrics: AgentMetrics;
  log: Logger;
  signal: AbortSignal;
  /** Told of each object as it is in the cluster, or that it is not. */
  onLive(key: ObjectKey, live: KubeObject | undefined): void;
};

/** `held` changes nothing. `offline` keeps objects as they were ordered, but a removal may since have been called off. */
export type Mode = 'held' | 'offline' | 'online';

const MAX_MESSAGE_CHARS = 1024;
/** A fight with another controller over a field returns after each repair, so only a calm ends the back-off. */
const BACKOFF = { firstMs: 50, maxMs: 15_000, calmMs: FIGHT.calmMs };
/** When the hub is told of a wait. Drift is told sooner, since until then the hub says that the object is applied. */
const TELL_AFTER_MS = { order: 5000, drift: 1000 };
const TICK_MS = 500;
/** How often an object that was only found is read again. */
const RECHECK_MS = 10_000;

/** A failing webhook or a timeout may pass too, but it is the cluster's answer about this object, so it has failed. */
const isAboutTheObject = (error: unknown): boolean =>
  error instanceof StatusError && error.code >= 500 && error.code !== 503;

const groupOf = (order: ApplyOrder): string => order.group ?? parseKey(order.key).namespace;

/** Brings each object to what its order says, and keeps it there. */
export class Applier {
  readonly orders = new Map<ObjectKey, Order>();
  readonly watches = new Map<string, ManagedWatch>();
  readonly #options: ApplierOptions;
  readonly #queue: WorkQueue<ObjectKey>;
  readonly #pacer = new Pacer({
    charsOf: (key) => JSON.stringify(this.orders.get(key) ?? null).length,
    isSlow: () => this.#options.apiServer.isSlow,
  });
  readonly #waits = new Waits();
  readonly #contention = new Contention();
  readonly #preconditions = new Preconditions();
  /** When each order came, until it has an outcome. */
  readonly #receivedAt = new Map<ObjectKey, number>();
  /** The watches that have been out of date for so long that their objects wait for them. */
  readonly #doubted = new WeakSet<ManagedWatch>();
  #mode: Mode = 'offline';

  constructor(options: ApplierOptions) {
    const { log, signal } = options;
    this.#options = options;
    this.#queue = new WorkQueue({
      work: (key) => this.#workInTurn(key),
      onError: (err, object) => log.error({ err, object }, 'cannot handle an order'),
      // The pacer sets the limits.
      concurrency: Infinity,
      backoff: BACKOFF,
      signal,
    });
    const ticker = setInterval(() => this.#tick(), TICK_MS).unref();
    signal.addEventListener('abort', () => {
      clearInterval(ticker);
      for (const watch of this.watches.values()) watch.stop();
    });
  }

  get depth(): number {
    return this.#queue.waiting + this.#queue.running;
  }

  setMode(mode: Mode): void {
    const before = this.#mode;
    this.#mode = mode;
    for (const order of this.orders.values()) {
      if (before === 'held' ? mode !== 'held' : mode === 'online' && order.action === 'remove') this.#expect(order);
    }
  }

  receive(orders: readonly Order[], forget: readonly ObjectKey[]): void {
    for (const key of forget) {
      this.#clear(key);
      this.orders.delete(key);
      this.#preconditions.forget(key);
      this.#options.reporter.forget(key);
      this.#options.onLive(key, undefined);
    }
    for (const order of orders) {
      this.#clear(order.key);
      this.orders.set(order.key, order);
      this.#receivedAt.set(order.key, performance.now());
      this.#expect(order);
    }
  }

  /** Ends the watches of kinds that no order is about any more. */
  trimWatches(): void {
    const needed = new Set([...this.orders.values()].map((order) => this.#watchId(order)));
    for (const [id, watch] of this.watches) if (!needed.has(id) && this.#mode === 'online') watch.stop();
  }

  async watchFor(order: Order): Promise<ManagedWatch> {
    const { writes, namespaces, signal } = this.#options;
    const { kind, namespace } = parseKey(order.key);
    if (namespaces && !namespaces.includes(namespace))
      throw new Error(`this agent is limited to the namespaces ${namespaces.join(', ')}`);
    signal.throwIfAborted();
    const id = this.#watchId(order);
    let watch = this.watches.get(id);
    if (!watch) {
      const created: ManagedWatch = new ManagedWatch(
        writes.cluster,
        { apiVersion: order.apiVersion, kind, namespace: namespaces && namespace },
        {
          onChange: (key) => this.#changed(key, created.seen.get(key)),
          onGone: (key, last) => this.#gone(key, last),
          onCurrent: () => {
            this.#doubted.delete(created);
            for (const key of this.#keysOf(id, this.#waits.putAside())) this.#queue.add(key);
          },
          onEnd: () => {
            this.watches.delete(id);
            for (const key of created.seen.keys()) this.#changed(key, undefined);
          },
        },
      );
      this.watches.set(id, (watch = created));
    }
    await watch.current();
    return watch;
  }

  #watchId({ key, apiVersion }: Order): string {
    const { kind, namespace } = parseKey(key);
    return `${apiVersion} ${kind} ${this.#options.namespaces ? namespace : ''}`;
  }

  /** Those of `keys` that one watch is for. */
  #keysOf(watchId: string, keys: Iterable<ObjectKey>): ObjectKey[] {
    return [...keys].filter((key) => {
      const order = this.orders.get(key);
      return order && this.#watchId(order) === watchId;
    });
  }

  #expect(order: Order): void {
    const now = performance.now();
    if (order.action === 'apply') this.#pacer.precedence.expect(order.key, groupOf(order), now);
    this.#waits.begin(order.key, now + TELL_AFTER_MS.order);
    this.#queue.add(order.key);
  }

  /** Drops all that is kept about the pursuit of a key's last order. */
  #clear(key: ObjectKey): void {
    this.#settle(key);
    this.#receivedAt.delete(key);
    this.#contention.forget(key);
    this.#queue.forget(key);
  }

  #settle(key: ObjectKey): void {
    this.#pacer.precedence.settle(key, performance.now());
    this.#waits.end(key);
  }

  /** Tells the hub and the log of the waits that have lasted. While the API server is down, the Cluster says it all. */
  #tick(): void {
    const { reporter, apiServer, log } = this.#options;
    if (apiServer.isDown || this.#mode === 'held') return;
    for (const [id, watch] of this.watches) {
      if (watch.staleMs < TELL_AFTER_MS.order || this.#doubted.has(watch)) continue;
      this.#doubted.add(watch);
      for (const key of this.#keysOf(id, this.orders.keys())) this.#queue.add(key);
    }
    const told = new Map<string, ObjectKey[]>();
    for (const [key, reason] of this.#waits.takeNews(performance.now(), (key) => this.#pacer.obstacleOf(key))) {
      // The hub shows what holds up a removal only if it is about that very order.
      const order = this.orders.get(key);
      const digest = order?.action === 'remove' ? order.digest : '';
      reporter.setObstacle(key, { digest, state: 'Failed', message: reason.slice(0, MAX_MESSAGE_CHARS) });
      told
        .set(reason, told.get(reason) ?? [])
        .get(reason)
        ?.push(key);
    }
    for (const [reason, [object, ...others]] of told) log.warn({ object, others: others.length, reason }, 'waiting');
  }

  #changed(key: ObjectKey, seen: Seen | undefined): void {
    const order = this.orders.get(key);
    if (!order) return;
    if (order.action === 'remove') return seen ? undefined : this.#queue.add(key);
    const last = this.#options.reporter.receiptOf(key);
    const settled = last?.state === 'Applied' && order.action === 'apply' && last.digest === order.digest;
    if (settled && seen && isUndisturbed(seen, last)) return this.#publish(describing(key, seen, last));
    if (settled && !this.#tellOfFight(order, false))
      this.#waits.begin(key, performance.now() + TELL_AFTER_MS.drift, DRIFTED);
    // This may be the event of a write whose reply is on its way. Only what calls for another write backs off.
    if (settled || (last && last.state !== 'Applied')) this.#queue.addWithBackoff(key);
    else this.#queue.add(key);
  }

  /** Says whether there is a fight. An object does not count as applied during one, even just after a repair. */
  #tellOfFight({ key, digest }: ApplyOrder, intact: boolean): boolean {
    const message = this.#contention.describe(key, intact, performance.now())?.slice(0, MAX_MESSAGE_CHARS);
    if (message) this.#options.reporter.setObstacle(key, { digest, state: 'Failed', message });
    return message !== undefined;
  }

  /** The last state of something that runs once decides whether it has run, so it is noted before anything else. */
  #gone(key: ObjectKey, seen: Seen | undefined): void {
    const { reporter, finishedJobs, log } = this.#options;
    const last = reporter.receiptOf(key);
    if (
      seen &&
      last &&
      last.uid === seen.object.metadata.uid &&
      this.orders.has(key) &&
      traitsOf(parseKey(key).groupKind).runsOnce
    ) {
      const outcome = describing(key, seen, last);
      // One that was deleted before it finished has not run.
      reporter.report(
        outcome.receipt.finished ? outcome : { receipt: { ...last, finished: false }, object: seen.object },
      );
      finishedJobs
        .remember(outcome.receipt, seen.object)
        .catch((error: unknown) => log.warn({ object: key, reason: messageOf(error) }, 'cannot note a finished Job'));
    }
    this.#changed(key, undefined);
  }

  #publish({ receipt, object, repaired }: Outcome): void {
    this.#options.reporter.report({ receipt, object, repaired });
    this.#options.onLive(receipt.key, object);
  }

  async #workInTurn(key: ObjectKey): Promise<void> {
    const order = this.orders.get(key);
    const group = order?.action === 'apply' ? groupOf(order) : undefined;
    const next = await this.#pacer.run({ key, group, isRetry: !this.#receivedAt.has(key) }, () => this.#work(key));
    if (next === 'again') this.#queue.addWithBackoff(key);
  }

  async #work(key: ObjectKey): Promise<'done' | 'again'> {
    const { reporter, log, signal } = this.#options;
    const order = this.orders.get(key);
    if (!order || signal.aborted || this.#mode === 'held' || (order.action === 'remove' && this.#mode !== 'online')) {
      this.#settle(key);
      return 'done';
    }
    let result: Result | undefined;
    try {
      result = await this.#carryOut(order);
    } catch (error) {
      if (signal.aborted) return 'done';
      const sent = order.action === 'apply' ? order.object : undefined;
      const message = describeFailure(error, sent).slice(0, MAX_MESSAGE_CHARS);
      if (error instanceof Waiting || (mayPass(error) && !isAboutTheObject(error)) || order.action === 'hold') {
        const patienceMs = order.action === 'remove' ? TELL_AFTER_MS.drift : TELL_AFTER_MS.order;
        if (this.orders.get(key) === order) this.#waits.begin(key, performance.now() + patienceMs, message);
        return 'again';
      }
      result = this.#failure(order, message);
      if (message !== reporter.receiptOf(key)?.message)
        log.warn({ object: key, reason: message }, 'cannot carry out an order');
    }
    return this.orders.has(key) ? this.#conclude(order, result) : 'done';
  }

  #conclude(order: Order, result: Result | undefined): 'done' | 'again' {
    const { reporter, metrics } = this.#options;
    const { key } = order;
    const isLatest = this.orders.get(key) === order;
    if (isLatest) this.#settle(key);
    if (result?.drift) this.#contention.noteRepair(key, result.drift, performance.now());
    if (order.action === 'apply' && result?.receipt.state === 'Applied' && this.#tellOfFight(order, true))
      this.#queue.addAfter(key, FIGHT.holdsMs);
    else reporter.setObstacle(key, undefined);
    if (!result) return 'done';

    this.#publish(result);
    const { state, fields } = result.receipt;
    const receivedAt = this.#receivedAt.get(key);
    if (receivedAt !== undefined && isLatest && this.#receivedAt.delete(key))
      metrics.delivery.observe({ state }, (performance.now() - receivedAt) / 1000);
    if (result.repaired) metrics.repairs.inc();
    if (result.isFound) this.#queue.addAfter(key, RECHECK_MS);
    // Events that came during the write were judged by the receipt before it.
    const seen = this.watches.get(this.#watchId(order))?.seen.get(key);
    if (state === 'Applied' && fields !== undefined && result.object && seen?.object !== result.object)
      this.#changed(key, seen);
    return order.action !== 'hold' && (state === 'Failed' || state === 'Conflict') ? 'again' : 'done';
  }

  async #carryOut(order: Order): Promise<Result | undefined> {
    const { writes, reporter, finishedJobs, refuseAccess, namespaces } = this.#options;
    const { key } = order;
    const isOutOfReach = namespaces !== undefined && !namespaces.includes(parseKey(key).namespace);
    if (order.action === 'remove') {
      this.#preconditions.forget(key);
      return isOutOfReach
        ? { receipt: { key, digest: order.digest, state: 'Removed' } }
        : remove(order, { writes, finishedJobs, last: reporter.receiptOf(key) });
    }
    if (order.action === 'apply' && order.access && (refuseAccess || isOutOfReach)) return this.#refuse(order);
    const watch = await this.watchFor(order);
    if (this.orders.get(key) !== order || this.#mode === 'held') return undefined;
    const [seen, last] = [watch.seen.get(key), reporter.receiptOf(key)];
    if (order.action === 'hold') return whileHeld(key, seen, last);
    if (!this.#preconditions.holds(order, seen, last)) return this.#preconditions.refusal(key, seen, last);
    this.#preconditions.attempt(order);
    const isDelivered = (other: ObjectKey): boolean => reporter.receiptOf(other)?.state === 'Applied';
    return apply(order, { writes, finishedJobs, watch, last, isDelivered });
  }

  /** RBAC that was accepted under an earlier setting is taken out too. */
  async #refuse(order: ApplyOrder): Promise<Outcome> {
    const { writes, reporter, finishedJobs } = this.#options;
    const { key, digest } = order;
    const last = reporter.receiptOf(key);
    if (last?.fields !== undefined)
      await remove({ ...order, action: 'remove', onRemove: 'Delete' }, { writes, finishedJobs, last });
    return { receipt: { key, digest, state: 'Removed', message: "this cluster refuses the hub's RBAC" } };
  }

  /** What is known of the object is kept, so that a failure neither hides it nor lets a finished Job run again. */
  #failure(order: Exclude<Order, { action: 'hold' }>, message: string): Outcome {
    const { key, digest } = order;
    const last = this.#options.reporter.receiptOf(key);
    const seen = this.watches.get(this.#watchId(order))?.seen.get(key);
    const failed = { digest, state: 'Failed', message } as const;
    if (seen && isOurs(seen, last)) return describing(key, seen, { ...failed, templateUid: templateUidOf(seen, last) });
    return { receipt: last?.finished || order.action === 'remove' ? { ...last, key, ...failed } : { key, ...failed } };
  }
}
