import { describeKey, HELM_CHART, type ObjectKey } from '@umbra/api';
import type { WatchCache } from '@umbra/apiserver';
import { ChartError, type Charts } from '@umbra/charts';
import {
  concealer,
  failedReport,
  isChart,
  MultiMap,
  parseReleaseKey,
  parseReportKey,
  releaseKey,
  RELEASES,
  releaseStep,
  renderDenial,
  reportKey,
  REPORTS,
  takeOrder,
  type DueOrder,
  type Release,
  type ReleaseStep,
  type StoredReport,
  isSameReport,
} from '@umbra/delivery';
import { messageOf } from '@umbra/kube';
import { WorkQueue, type RateLimiter, type TimeSlicer } from '@umbra/runtime';
import { ABSENT } from '@umbra/store';
import type { Logger } from 'pino';
import type { Term } from '../term.js';
import type { Informer } from '../informer.js';
import type { ChartStore } from './chart-store.js';

export type ReleaseControllerOptions = {
  cache: WatchCache;
  informer: Informer;
  charts: Charts;
  slicer: TimeSlicer;
  reportWrites: RateLimiter;
  log: Logger;
};

/** Told why a chart could not be made ready for a cluster, or that this is no longer so. */
export type OnFailure = (chart: ObjectKey, clusterUid: string, error: ChartError | undefined) => void;

/** Reports come in floods, and each look at a release reads all of its objects. */
const REPORT_DELAY_MS = 50;
const RETRY_MS = { first: 5000, most: 300_000 };

/** The leader's loop that carries out the orders for HelmCharts. Its keys are those of stored releases. */
export class ReleaseController {
  readonly #options: ReleaseControllerOptions;
  readonly #term: Term;
  readonly #store: ChartStore;
  readonly #onFailure: OnFailure;
  readonly #queue: WorkQueue<string>;
  /** By cluster UID, the HelmCharts whose orders wait at a gate. */
  readonly #gated = new MultiMap<string, ObjectKey>();
  /** The order that each release last failed to take, and when to try again. */
  readonly #failures = new Map<string, { digest: string; delayMs: number; retryAt: number; reason: string }>();

  constructor(options: ReleaseControllerOptions, term: Term, store: ChartStore, onFailure: OnFailure) {
    const { cache, informer, log } = options;
    const { index } = informer;
    this.#options = options;
    this.#term = term;
    this.#store = store;
    this.#onFailure = onFailure;
    this.#queue = new WorkQueue({
      work: (key) => this.#reconcile(key),
      onError: (err, release) => log.warn({ err, release }, 'cannot carry a release on'),
      // Renders take their turns in `Charts`, and one that waits there must hold up no other release.
      concurrency: Infinity,
      signal: term.signal,
    });
    informer.subscribe((invalidation) => {
      if (invalidation.type === 'orders')
        for (const chart of invalidation.keys.filter(isChart))
          for (const uid of invalidation.clusterUids) this.#reconsider(releaseKey(chart, uid));
      if (invalidation.type === 'reachability')
        for (const chart of [...index.ledgers.keysFor(invalidation.clusterUid)].filter(isChart))
          this.#reconsider(releaseKey(chart, invalidation.clusterUid));
      if (invalidation.type === 'desired')
        for (const uid of this.#gated.keys())
          if (index.ledgers.boundTo(uid).has(invalidation.sourceId)) this.#lookSoon(this.#gated.get(uid), uid);
    }, term.signal);
    cache.onChange(({ collection, key: stored, current }) => {
      if (collection === RELEASES) this.#queue.add(stored);
      if (!collection.startsWith(REPORTS)) return;
      const { key, clusterUid } = parseReportKey(stored);
      this.#lookSoon([...index.releases.chartsOf(key), ...this.#gated.get(clusterUid)], clusterUid);
      if (collection === REPORTS + HELM_CHART && !current) this.#lookSoon([key], clusterUid);
    }, term.signal);
    for (const { key } of cache.list(RELEASES)) this.#queue.add(key);
    for (const id of index.ledgers.ids())
      for (const chart of [...index.ledgers.entries(id).keys()].filter(isChart))
        for (const uid of index.ledgers.clusters(id)) this.#queue.add(releaseKey(chart, uid));
  }

  get waiting(): number {
    return this.#queue.waiting + this.#queue.running;
  }

  /** Has every cluster try a HelmChart again, now that it has been fetched. */
  retry(chart: ObjectKey): void {
    for (const key of [...this.#failures.keys()]) {
      if (parseReleaseKey(key).chart !== chart) continue;
      this.#failures.delete(key);
      this.#queue.add(key);
    }
  }

  /** Rights, and whether a cluster answers, can change with no new order. */
  #reconsider(key: string): void {
    const failure = this.#failures.get(key);
    if (failure?.reason === 'Forbidden' || failure?.reason === 'LookupFailed') failure.retryAt = 0;
    this.#queue.add(key);
  }

  #lookSoon(charts: Iterable<ObjectKey>, clusterUid: string): void {
    for (const chart of charts) this.#queue.addAfter(releaseKey(chart, clusterUid), REPORT_DELAY_MS);
  }

  async #reconcile(key: string): Promise<void> {
    const { cache, informer, slicer } = this.#options;
    const { chart, clusterUid } = parseReleaseKey(key);
    const { step, expected } = await slicer.run(() => {
      const state = informer.state();
      const cluster = state.index.clusters.get(clusterUid);
      const found: ReleaseStep = cluster ? releaseStep(state, chart, cluster) : { release: null };
      return { step: found, expected: cache.get(key)?.revision ?? ABSENT };
    });
    const { release, report, due, inTheWay, nextAt = Infinity, isGated } = step;
    this.#gated[isGated ? 'add' : 'delete'](clusterUid, chart);
    if (nextAt < Infinity) this.#queue.addAfter(key, nextAt - Date.now());
    if (due) return this.#take(key, due, expected);
    this.#failures.delete(key);
    this.#onFailure(chart, clusterUid, undefined);
    if (release !== undefined) await this.#write(key, release, expected);
    if (report) await this.#report(chart, clusterUid, report);
    if (inTheWay) await this.#makeWay(inTheWay);
  }

  async #makeWay({
    site: { chart, cluster, source },
    order,
    ...hook
  }: NonNullable<ReleaseStep['inTheWay']>): Promise<void> {
    this.#term.assertLeading();
    await this.#options.charts.deleteHook(cluster, source.owner, hook).catch((error: unknown) => {
      const message = `cannot delete the hook ${describeKey(hook.key)} that Helm has left: ${messageOf(error)}`;
      return this.#report(chart, cluster.uid, failedReport(order, 'Conflict', message));
    });
  }

  async #take(key: string, due: DueOrder, expected: number): Promise<void> {
    const { chart, cluster } = due.site;
    const failure = this.#failures.get(key);
    const last = failure?.digest === due.digest ? failure : undefined;
    if (last && Date.now() < last.retryAt) return this.#queue.addAfter(key, last.retryAt - Date.now());
    // A chart is rendered for what its cluster is, and that must be asked.
    if (cluster.downSince !== undefined) return;
    try {
      const prepared = await this.#options.charts.prepare(due);
      // An undo works at the quota too.
      const writers = prepared.inputs.authors.map(({ author }) => author);
      if (!due.isUndo) this.#store.checkRoom(chart, writers, prepared.fetched, prepared);
      await this.#store.keepRender(prepared);
      // A render takes long enough for its order to be withdrawn, or a right to be lost.
      const now = this.#stillDue(due);
      if (!now) return this.#queue.add(key);
      const denial = renderDenial(now, prepared.inputs, prepared.objects);
      if (denial) throw new ChartError('Forbidden', denial);
      await this.#write(key, takeOrder(now, prepared), expected);
    } catch (error) {
      if (!(error instanceof ChartError)) throw error;
      const delayMs = Math.min(RETRY_MS.most, last ? last.delayMs * 2 : RETRY_MS.first);
      this.#failures.set(key, { digest: due.digest, delayMs, retryAt: Date.now() + delayMs, reason: error.reason });
      this.#queue.addAfter(key, delayMs);
      if (!this.#stillDue(due)) return;
      this.#onFailure(chart, cluster.uid, error);
      const message = concealer(this.#options.informer.state(), chart, undefined)(error.message);
      await this.#report(chart, cluster.uid, failedReport(due.digest, error.reason, message));
    }
  }

  #stillDue({ site: { chart, cluster }, digest }: DueOrder): DueOrder | undefined {
    const state = this.#options.informer.state();
    const current = state.index.clusters.get(cluster.uid);
    const due = current && releaseStep(state, chart, current).due;
    return due?.digest === digest ? due : undefined;
  }

  async #write(key: string, release: Release | null, expected: number): Promise<void> {
    const { cache } = this.#options;
    this.#term.assertLeading();
    if (release) await cache.put(key, release, expected);
    else if (expected !== ABSENT) await cache.delete(key, expected);
  }

  async #report(chart: ObjectKey, clusterUid: string, report: StoredReport): Promise<void> {
    const { cache, reportWrites } = this.#options;
    const key = reportKey(chart, clusterUid);
    if (isSameReport(cache.get<StoredReport>(key)?.value, report)) return;
    await reportWrites.take();
    this.#term.assertLeading();
    await cache.update(key, () => report);
  }
}
