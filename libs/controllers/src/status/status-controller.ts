import { keyOf, listSome, parseKey, type DeliveryStatus, type ObjectKey, type SubscriptionStatus } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { withTransitionTimes } from '@umbra/interpreter';
import { jsonEqual, timestamp } from '@umbra/kube';
import { byName } from '@umbra/placement';
import type { Fleet, Term } from '../../../fleet/src/context.js';
import { activeClusters, readAhead, Standing, targetClusters } from '../../../delivery/src/status/object-status.js';
import type { FleetCluster } from '../../../delivery/src/index/clusters.js';
import type { Sender } from '../../../delivery/src/index/source.js';
import { parseReportKey, REPORTS, storedKey } from '../../../delivery/src/schema.js';
import { eachAtOnce } from '../../../runtime/src/work-queue.js';
import { Announcer } from './announcer.js';
import { Cadence } from './cadence.js';
import { Deliveries } from './deliveries.js';
import { activeStatus, departingStatus } from '../../../delivery/src/status/delivery-status.js';
import { Progress } from '../../../delivery/src/status/source-progress.js';
import { subscriptionStatus } from '../../../delivery/src/status/subscription-status.js';
import { observedOf, showsFleetStatus } from '../../../delivery/src/status/template-status.js';

type Summed = Map<FleetCluster, DeliveryStatus>;

const CLUSTERS_PER_TURN = 100;
/** Summing up a cluster sorts its problems, and in a first delivery every object is one. */
const PROBLEMS_PER_TURN = 5000;
const MAX_PENDING_WRITES = 64;

/** The leader's loop that turns reports into the status of templates, Subscriptions and Deliveries. */
export class StatusKeeper {
  readonly #fleet: Fleet;
  readonly #term: Term;
  readonly #deliveries: Deliveries;
  readonly #announcer: Announcer;
  readonly #progress = new Map<string, Progress>();
  /** The senders in whose progress each object is counted. */
  readonly #counted = new Map<ObjectKey, string[]>();
  #keys = new Set<ObjectKey>();
  #senders = new Set<string>();
  /** Senders whose wishes or ledger changed since this pass began, so that what it has counted may be out of date. */
  #unsettled = new Set<string>();
  #wake: (() => void) | undefined;

  constructor(fleet: Fleet, term: Term) {
    this.#fleet = fleet;
    this.#term = term;
    this.#deliveries = new Deliveries(fleet);
    this.#announcer = new Announcer(fleet);
  }

  async run(): Promise<void> {
    const { signal } = this.#term;
    const cadence = new Cadence(this.#fleet, signal);
    this.#subscribe();
    // Subscribing builds every selection, which is no change, and must not make the first pass urgent.
    this.#unsettled.clear();
    while (!signal.aborted) {
      if (this.#keys.size + this.#senders.size === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
      await cadence.run(
        () => this.#pass(),
        () => [...this.#unsettled].some((senderId) => this.#claimsSuccess(senderId)),
      );
    }
  }

  #storedStatus({ subscription }: Sender): SubscriptionStatus | undefined {
    const record = this.#fleet.cache.get<ObjectRecord>(storedKey(keyOf(subscription)));
    return record?.value.observed?.status;
  }

  /** Someone may be waiting on such a status, so it is soon taken back when a change makes it untrue. */
  #claimsSuccess(senderId: string): boolean {
    const sender = this.#fleet.model.sender(senderId);
    const conditions = (sender && this.#storedStatus(sender)?.conditions) ?? [];
    return conditions.some(({ type, status }) => type === 'Applied' && status === 'True');
  }

  #subscribe(): void {
    const { model, cache, metrics } = this.#fleet;
    const { signal } = this.#term;
    metrics.queue('status', () => this.#keys.size + this.#senders.size);
    const changed = (senderId: string, keys: Iterable<ObjectKey> = []): void => {
      this.#unsettled.add(senderId);
      this.#mark([senderId], keys);
    };
    model.listen(
      {
        orders: (keys, _clusters, senderId) => changed(senderId, keys),
        wishes: changed,
        reachability: (uid) => this.#mark(model.ledgers.seating(uid), []),
      },
      signal,
    );
    const stop = cache.onChange(({ collection, key: stored }) => {
      if (!collection.startsWith(REPORTS)) return;
      const { key } = parseReportKey(stored);
      this.#mark(model.ledgers.holding(key), [key]);
    });
    signal.addEventListener('abort', () => {
      stop();
      this.#wake?.();
    });
    for (const { id } of model.senders()) this.#mark([id], model.selections.get(id)?.wanted.keys() ?? []);
    // These may have lost their last Subscription just as the last leader stopped.
    this.#mark([], model.templates.observed());
  }

  #mark(senders: Iterable<string>, keys: Iterable<ObjectKey>): void {
    for (const senderId of senders) this.#senders.add(senderId);
    for (const key of keys) this.#keys.add(key);
    this.#wake?.();
  }

  /** Says whether any write failed. What did is marked again. */
  async #pass(): Promise<boolean> {
    this.#fleet.model.selections.settle();
    const [keys, senders] = [this.#keys, this.#senders];
    [this.#keys, this.#senders, this.#unsettled] = [new Set(), new Set(), new Set()];
    let failed = false;
    const each = <T>(items: Iterable<T>, work: (item: T) => Promise<void>, again: (item: T) => void): Promise<void> =>
      eachAtOnce(items, MAX_PENDING_WRITES, (item) =>
        work(item).catch((err: unknown) => {
          if (!failed) this.#fleet.log.warn({ err }, 'cannot write a status');
          failed = true;
          again(item);
        }),
      );
    await each(
      keys,
      async (key) => {
        await this.#readReports(key);
        await this.#inTurn(() => this.#evaluate(key, senders));
      },
      (key) => this.#mark([], [key]),
    );
    await each(
      senders,
      async (senderId) => {
        const ahead = await this.#sumUpAhead(senderId);
        await this.#inTurn(() => this.#report(senderId, ahead));
      },
      (senderId) => this.#mark([senderId], []),
    );
    return failed;
  }

  async #inTurn(work: () => Promise<void> | void): Promise<void> {
    await this.#fleet.turns.status.take(() => (this.#term.signal.aborted ? undefined : work()));
  }

  /** Does `work` for all but the last few items, a few in each turn, ahead of a step that must be done in one go. */
  async #ahead<T>(items: T[], work: (item: T) => unknown, perTurn = CLUSTERS_PER_TURN): Promise<void> {
    while (items.length > perTurn) {
      const some = items.splice(0, perTurn);
      await this.#inTurn(() => some.forEach(work));
    }
  }

  /** Parsing a large fleet's reports is most of the work of evaluating an object. */
  #readReports(key: ObjectKey): Promise<void> {
    const { model } = this.#fleet;
    const uids = [...model.ledgers.holding(key)].flatMap((senderId) => model.ledgers.clusters(senderId));
    return this.#ahead(uids, (uid) => readAhead(model, key, uid));
  }

  async #evaluate(key: ObjectKey, senders: Set<string>): Promise<void> {
    const { model, cache, objects, pacer } = this.#fleet;
    const template = model.templates.get(key);
    const wanting = model.selections.wanting(key);
    for (const senderId of this.#counted.get(key) ?? [])
      if (!wanting.includes(senderId)) this.#progress.get(senderId)?.forget(key);
    if (wanting.length > 0) this.#counted.set(key, wanting);
    else this.#counted.delete(key);
    const record = cache.get<ObjectRecord>(storedKey(key))?.value;
    if (!template || !record) return;

    const standings = new Map(
      targetClusters(model, key).map((cluster) => [cluster, new Standing(model, key, cluster)]),
    );
    for (const senderId of wanting) {
      const progress = this.#progress.get(senderId) ?? new Progress(senderId);
      const own = activeClusters(model, senderId).sort(byName);
      progress.note(
        template,
        own.length === standings.size
          ? standings
          : new Map(own.map((cluster) => [cluster, standings.get(cluster) as Standing])),
      );
      this.#progress.set(senderId, progress);
      senders.add(senderId);
    }
    this.#announcer.announce(
      template,
      wanting.flatMap((senderId) => this.#progress.get(senderId) ?? []),
      [...standings.keys()],
    );

    if (!showsFleetStatus(model.kinds.byGroupKind(parseKey(key).groupKind))) return;
    const observed = observedOf(
      template.object,
      [...standings.values()].map(({ target }) => target),
      record.observed,
    );
    if (jsonEqual(observed, record.observed)) return;
    await pacer.turn();
    this.#term.assertLeading();
    await objects.observe(storedKey(key), template.object.metadata.uid ?? '', () => observed);
  }

  #sumUp(senderId: string, cluster: FleetCluster): DeliveryStatus {
    const objects = this.#fleet.model.selections.get(senderId)?.wanted.size ?? 0;
    return activeStatus(cluster, objects, this.#progress.get(senderId)?.problems.get(cluster.uid));
  }

  /** A cluster that changes meanwhile is another key, and so is summed up again. */
  async #sumUpAhead(senderId: string): Promise<Summed> {
    const { model } = this.#fleet;
    const ahead: Summed = new Map();
    const clusters = model.sender(senderId)?.access ? [] : activeClusters(model, senderId);
    const most = this.#progress.get(senderId)?.mostProblems ?? 0;
    const perTurn = Math.min(CLUSTERS_PER_TURN, Math.ceil(PROBLEMS_PER_TURN / most));
    await this.#ahead(clusters, (cluster) => ahead.set(cluster, this.#sumUp(senderId, cluster)), perTurn);
    return ahead;
  }

  async #report(senderId: string, ahead: Summed): Promise<void> {
    const { model } = this.#fleet;
    const sender = model.sender(senderId);
    const ledger = model.ledgers.get(senderId);
    if (!sender) this.#progress.delete(senderId);
    if (!sender) return this.#deliveries.remove(senderId);
    if (sender.access || !ledger || ledger.basis !== sender.changedAt) return;

    const progress = this.#progress.get(senderId) ?? new Progress(senderId);
    const deliveries: Summed = new Map();
    for (const [uid, { state }] of Object.entries(ledger.seats)) {
      const cluster = model.clusters.get(uid);
      if (!cluster) continue;
      if (state) deliveries.set(cluster, departingStatus(model, senderId, cluster, state));
      else deliveries.set(cluster, ahead.get(cluster) ?? this.#sumUp(senderId, cluster));
    }
    const status = subscriptionStatus({ model, sender, ledger, progress, deliveries });
    // What changed during this pass has not been counted, so no success is claimed before the next.
    if (this.#unsettled.has(senderId) && status.completedReleases) return;
    this.#term.assertLeading();
    await this.#deliveries.write(sender, deliveries);
    await this.#writeSubscription(sender, status);
  }

  async #writeSubscription(sender: Sender, wanted: SubscriptionStatus): Promise<void> {
    const { objects, pacer, events } = this.#fleet;
    const { id, subscription } = sender;
    const before = this.#storedStatus(sender);
    const status = withTransitionTimes(wanted, before, timestamp());
    if (jsonEqual(status, before)) return;
    await pacer.turn();
    if (this.#unsettled.has(id) && wanted.completedReleases) return;
    await objects.observe(storedKey(keyOf(subscription)), id, () => ({ status }));
    const [placed] = wanted.conditions ?? [];
    if (
      !placed ||
      (placed.reason === before?.conditions?.[0]?.reason && jsonEqual(wanted.bindingClusters, before?.bindingClusters))
    )
      return;
    const message =
      placed.message ??
      `Chose ${listSome((wanted.bindingClusters ?? []).map((binding) => binding.split('/')[1] ?? ''))}`;
    events.record(subscription, {
      type: placed.status === 'True' || placed.reason === 'Removing' ? 'Normal' : 'Warning',
      reason: placed.reason ?? 'Scheduled',
      message,
    });
  }
}
