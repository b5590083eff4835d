import {
  describeKey,
  parseKey,
  type AgentMessage,
  type Binding,
  type BoundReport,
  type ObjectKey,
  type Receipt,
  type Report,
} from '@umbra/api';
import type { WatchCache } from '@umbra/apiserver';
import type { EventRecorder } from '@umbra/controllers';
import {
  boundKey,
  isChart,
  isLeftInCluster,
  isSameReport,
  keptKey,
  liveOf,
  reportKey,
  reportsPodsOf,
  type BoundIndex,
  type DeliveryIndex,
  type DeliveryState,
  type StoredBound,
  type StoredReport,
} from '@umbra/delivery';
import { leadsTo } from '@umbra/interpreter';
import { groupKindOf, hasCode, type KubeObject } from '@umbra/kube';
import { ConcurrencyLimit, eachAtOnce, type Metrics, type RateLimiter, type TimeSlicer } from '@umbra/runtime';
import type { Logger } from 'pino';
import type { Counter, Histogram } from 'prom-client';
import { LRUCache } from 'lru-cache';
import { MessageLine } from './message-line.js';
import { parseObject, storableText } from './reported-object.js';
import { Shapes } from './shapes.js';

const CONCURRENT_WRITES = 64;
/** For all clusters together. A read of a shared store first waits for the cache to show every write that it has. */
const WRITES_IN_FLIGHT = 128;
/** One cluster cannot fill the store by claiming bindings. */
const MAX_BOUND_PER_CLUSTER = 20_000;
const MAX_BOUND_BYTES = 128 * 1024 * 1024;

/** Whether a write that has failed may work later: the store is away, or something else came between. */
export const isPassing = (error: unknown): boolean => [409, 429, 503, 504].some((code) => hasCode(error, code));

export type IntakeOptions = {
  cache: WatchCache;
  index: DeliveryIndex;
  state: () => DeliveryState;
  bound: BoundIndex;
  events: EventRecorder;
  slicer: TimeSlicer;
  reportWrites: RateLimiter;
  metrics: Metrics;
  log: Logger;
};

/** Stores what clusters report. A cluster is believed only about what it was sent, and what a rule binds to that. */
export class Intake {
  /** How often drift was put back through this replica, by the UID of the cluster and of each Subscription. */
  readonly repairs = new LRUCache<string, number>({ max: 50_000 });
  readonly line: MessageLine;
  readonly #options: IntakeOptions;
  readonly #shapes: Shapes;
  readonly #inFlight = new ConcurrencyLimit(WRITES_IN_FLIGHT);
  readonly #reports: Counter;
  readonly #deliveryTimes: Histogram;

  constructor(options: IntakeOptions) {
    this.#options = options;
    this.line = new MessageLine(options.slicer);
    this.#shapes = new Shapes(options);
    const { metrics } = options;
    this.#reports = metrics.counter('reports_total', 'Reports and bound resources from agents.', ['outcome']);
    this.#deliveryTimes = metrics.histogram(
      'delivery_seconds',
      "From a template's edit until a cluster reports it applied.",
    );
  }

  async take(
    clusterUid: string,
    { reports, bound, unbound }: Extract<AgentMessage, { type: 'reports' }>,
  ): Promise<void> {
    const { slicer } = this.#options;
    // One agent's batch, however large, never takes all the room.
    await this.line.holding(Math.min(reports.length, CONCURRENT_WRITES), () =>
      eachAtOnce(reports, CONCURRENT_WRITES, (report) =>
        this.#count(slicer.run(() => this.#takeReport(clusterUid, report))),
      ),
    );
    await eachAtOnce(unbound, CONCURRENT_WRITES, (key) => this.#write(boundKey(key, clusterUid), () => null));
    // A parent comes before what is bound to it, and must be stored before that is checked.
    for (const report of bound) await this.#count(slicer.run(() => this.#takeBound(clusterUid, report)));
  }

  async #count(taking: Promise<boolean>): Promise<void> {
    const taken = await taking.catch((error: unknown) => {
      if (isPassing(error)) throw error;
      // The rest of the batch, and every later one, would wait behind it for ever.
      if (!hasCode(error, 413)) this.#options.log.warn({ err: error }, "gave up on an agent's report");
      return false;
    });
    this.#reports.inc({ outcome: taken ? 'stored' : 'refused' });
  }

  #isPlaced(key: ObjectKey, clusterUid: string): boolean {
    return !isChart(key) && this.#options.index.ledgers.covering(key, clusterUid).length > 0;
  }

  async #takeReport(clusterUid: string, { key, object: text, repaired, ...receipt }: Report): Promise<boolean> {
    const { index, events } = this.#options;
    const live = text === undefined ? undefined : storableText(text, key);
    if (!this.#isPlaced(key, clusterUid) || (text !== undefined && !live)) return false;
    await this.#markIfKept(key, clusterUid, receipt);
    let news = false;
    let isRemade = false;
    await this.#write<StoredReport>(reportKey(key, clusterUid), (stored) => {
      news = receipt.state === 'Applied' && receipt.digest !== stored?.digest;
      isRemade =
        stored !== undefined && receipt.templateUid !== undefined && receipt.templateUid !== stored.templateUid;
      return {
        ...receipt,
        lastDigest: receipt.digest || stored?.state === 'Removed' ? undefined : stored?.digest || stored?.lastDigest,
        object: live ? this.#shapes.formOf(live, clusterUid) : receipt.uid === undefined ? undefined : stored?.object,
      };
    });
    if (isRemade) await this.#touchBound(key, clusterUid, receipt.templateUid);
    const template = news || repaired ? index.templates.get(key) : undefined;
    const cluster = index.clusters.get(clusterUid);
    if (!template?.changedAt || !cluster) return true;
    const sourceIds = index.ledgers.covering(key, cluster.uid);
    const bindings = sourceIds.map((id) => index.ledgers.get(id)?.seats[cluster.uid]);
    const boundAt = Math.max(...bindings.map((binding) => binding?.since ?? 0));
    for (const uid of repaired ? [cluster.uid, ...sourceIds] : [])
      this.repairs.set(uid, (this.repairs.get(uid) ?? 0) + 1);
    // A cluster that is pinned to a Revision waits for its wave by design, which says nothing of the hub's speed.
    if (news && bindings.some((binding) => binding?.revision === undefined))
      this.#deliveryTimes.observe((Date.now() - Math.max(template.changedAt, boundAt)) / 1000);
    if (repaired)
      events.record(template.object, {
        type: 'Warning',
        reason: 'DriftCorrected',
        message: `${describeKey(key)} ${repaired} in ${cluster.name}, and was put back`,
        cluster: cluster.name,
      });
    return true;
  }

  async #touchBound(root: ObjectKey, clusterUid: string, templateUid: string | undefined): Promise<void> {
    const { byRoot, byCluster } = this.#options.bound;
    const [ofRoot, ofCluster] = [byRoot.get(root), byCluster.get(clusterUid)];
    const [few, many] = ofRoot.size < ofCluster.size ? [ofRoot, ofCluster] : [ofCluster, ofRoot];
    for (const { key } of [...few].filter((record) => many.has(record))) {
      await this.#write<StoredBound>(key, (stored) => (stored ? { ...stored, templateUid } : null));
    }
  }

  /** The mark is stored before the report, since the report lets the removal of the object's Namespace go ahead. */
  async #markIfKept(key: ObjectKey, clusterUid: string, receipt: Omit<Receipt, 'key'>): Promise<void> {
    const { cache, index, state } = this.#options;
    const cluster = index.clusters.get(clusterUid);
    const mark = keptKey(key, clusterUid);
    if (receipt.state === 'Removed' && cluster && isLeftInCluster(state(), key, cluster))
      await cache.update(mark, (current) => (current ? undefined : {}));
    else if (receipt.state === 'Applied' && receipt.digest && cache.get(mark)) await cache.update(mark, () => null);
  }

  async #takeBound(
    clusterUid: string,
    { key, version, bindings: claimed, object: text }: BoundReport,
  ): Promise<boolean> {
    const stored = boundKey(key, clusterUid);
    const object = parseObject(text, key);
    const bindings = object ? claimed.filter((binding) => this.#binds(clusterUid, binding, object)) : [];
    const { cache, bound } = this.#options;
    const before = cache.get<StoredBound>(stored)?.value.object;
    const bytes = (bound.bytes.get(clusterUid) ?? 0) - (before?.length ?? 0) + text.length;
    const full =
      bytes > MAX_BOUND_BYTES ||
      (before === undefined && bound.byCluster.get(clusterUid).size >= MAX_BOUND_PER_CLUSTER);
    const taken = bindings.length > 0 && !full;
    await this.#write<StoredBound>(stored, () =>
      taken ? { version, bindings, object: JSON.stringify(object) } : null,
    );
    return taken;
  }

  #binds(clusterUid: string, { root, parent }: Binding, candidate: KubeObject): boolean {
    const { cache, index } = this.#options;
    const { namespace } = candidate.metadata;
    const namespaced = index.kinds.byGroupKind(groupKindOf(candidate))?.namespaced;
    if (
      !this.#isPlaced(root, clusterUid) ||
      namespaced !== (namespace !== undefined) ||
      (namespaced && namespace !== parseKey(root).namespace)
    )
      return false;
    const through = parent === root ? undefined : cache.get<StoredBound>(boundKey(parent, clusterUid))?.value;
    const text = parent === root ? cache.get<StoredReport>(reportKey(root, clusterUid))?.value.object : through?.object;
    if (text === undefined || through?.bindings.every((binding) => binding.root !== root)) return false;
    const isOwned = Array.isArray(candidate.metadata.ownerReferences);
    if (groupKindOf(candidate) === 'Pod' && parent === root && reportsPodsOf(index, root, clusterUid) && isOwned)
      return true;
    return index.interpreters
      .bound(liveOf({ object: text }) as KubeObject, () => undefined)
      .some((link) => {
        if (groupKindOf(link) !== groupKindOf(candidate)) return false;
        try {
          // The owners in between are not reported, so only the agent can follow the chain.
          return link.by === 'owner' ? isOwned : leadsTo(link, candidate);
        } catch {
          return false;
        }
      });
  }

  async #write<T extends StoredReport | StoredBound>(
    key: string,
    next: (stored: T | undefined) => T | null,
  ): Promise<void> {
    await this.#options.reportWrites.take();
    await this.#inFlight.run(() =>
      this.#options.cache.update<T>(key, (current) => {
        const value = next(current?.value);
        return isSameReport(value ?? undefined, current?.value) ? undefined : value;
      }),
    );
  }
}
