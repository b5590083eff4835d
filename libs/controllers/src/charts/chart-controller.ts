import { HELM_CHART, listSome, type HelmChartStatus, type ObjectKey } from '@umbra/api';
import { collectionOf, OBJECTS, type ObjectRecord, type Objects } from '@umbra/apiserver';
import { ChartError, type FetchedChart } from '@umbra/charts';
import { concealer, pullSecretOf, referenceOf, renderPlain, storedKey, type Template } from '@umbra/delivery';
import { withTransitionTimes } from '@umbra/interpreter';
import { jsonEqual, timestamp, type Condition } from '@umbra/kube';
import { WorkQueue } from '@umbra/runtime';
import type { Term } from '../term.js';
import { ChartStore, type ChartQuota } from './chart-store.js';
import { ReleaseController, type ReleaseControllerOptions } from './release-controller.js';

export type ChartControllerOptions = ReleaseControllerOptions & { objects: Objects; quota: ChartQuota };

const SWEEP = 'sweep';
const SWEEP_MS = 60_000;
const GATHER_MS = 200;

const failed = (type: string, { reason, message }: Pick<ChartError, 'reason' | 'message'>): Condition => ({
  type,
  status: 'False',
  reason,
  message,
});

/** The leader's loop that fetches each HelmChart when it is written, and says in its status what has gone wrong with it. */
export class ChartController {
  readonly releases: ReleaseController;
  readonly #options: ChartControllerOptions;
  readonly #term: Term;
  readonly #store: ChartStore;
  readonly #queue: WorkQueue<ObjectKey>;
  /** For each HelmChart, by cluster UID. */
  readonly #failures = new Map<ObjectKey, Map<string, ChartError>>();

  constructor(options: ChartControllerOptions, term: Term) {
    const { cache, informer, log } = options;
    this.#options = options;
    this.#term = term;
    this.#store = new ChartStore(cache, informer.index, options.quota);
    this.#queue = new WorkQueue({
      work: (key) => (key === SWEEP ? this.#sweep() : this.#reconcile(key)),
      onError: (err, chart) =>
        void (err instanceof ChartError || log.warn({ err, chart }, 'cannot look after a chart')),
      concurrency: 32,
      backoff: { firstMs: 5000, maxMs: 300_000 },
      signal: term.signal,
    });
    this.releases = new ReleaseController(options, term, this.#store, (chart, uid, error) =>
      this.#noteFailure(chart, uid, error),
    );
    const charts = (): ObjectKey[] =>
      Array.from(cache.list(collectionOf(HELM_CHART)), ({ key }) => key.slice(OBJECTS.length));
    cache.onChange(({ collection, key: stored, previous, current }) => {
      const key = stored.slice(OBJECTS.length);
      const changedAt = (record: typeof current): number | undefined =>
        (record?.value as ObjectRecord | undefined)?.changedAt;
      if (collection === collectionOf(HELM_CHART) && changedAt(previous) !== changedAt(current)) this.#queue.add(key);
      for (const chart of collection === collectionOf('Secret') ? charts() : []) {
        const object = informer.index.templates.get(chart)?.object;
        if (object && pullSecretOf(object) === key) this.#queue.add(chart);
      }
    }, term.signal);
    for (const key of [...charts(), SWEEP]) this.#queue.add(key);
  }

  #noteFailure(chart: ObjectKey, clusterUid: string, error: ChartError | undefined): void {
    const failures = this.#failures.get(chart) ?? new Map<string, ChartError>();
    if (error) failures.set(clusterUid, error);
    else if (!failures.delete(clusterUid)) return;
    if (failures.size > 0) this.#failures.set(chart, failures);
    else this.#failures.delete(chart);
    this.#queue.addAfter(chart, GATHER_MS);
  }

  async #sweep(): Promise<void> {
    this.#term.assertLeading();
    await this.#store.sweep();
    this.#queue.addAfter(SWEEP, SWEEP_MS);
  }

  async #reconcile(key: ObjectKey): Promise<void> {
    const { informer, charts } = this.#options;
    const template = informer.index.templates.get(key);
    if (!template) return;
    let fetched: FetchedChart;
    try {
      fetched = await charts.fetch(referenceOf({ template, rendered: renderPlain(template) }));
      this.#store.checkRoom(key, [template.writer], fetched);
      await this.#store.keepChart(key, fetched);
    } catch (error) {
      if (error instanceof ChartError)
        await this.#write(template, {
          phase: 'NotFound',
          reason: error.message,
          conditions: ['Fetched', 'Ready'].map((type) => failed(type, error)),
        });
      throw error;
    }
    const rendered = this.#rendered(key);
    const conditions: Condition[] = [
      { type: 'Fetched', status: 'True', reason: 'Fetched' },
      rendered ?? { type: 'Rendered', status: 'True', reason: 'NoFailure' },
      rendered ? { ...rendered, type: 'Ready' } : { type: 'Ready', status: 'True', reason: 'Fetched' },
    ];
    const before = await this.#write(template, {
      phase: 'Found',
      version: fetched.version,
      digest: fetched.digest,
      conditions,
    });
    if (before?.phase === 'NotFound') this.releases.retry(key);
  }

  /** All who may read the HelmChart see this, so it has nothing from a Secret or a cluster. */
  #rendered(key: ObjectKey): Condition | undefined {
    const state = this.#options.informer.state();
    const failures = [...(this.#failures.get(key) ?? [])]
      .map(([uid, error]) => ({ name: state.index.clusters.get(uid)?.name ?? uid, error }))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    const { error } = failures[0] ?? {};
    if (!error) return undefined;
    const why = error.isFromCluster
      ? "The cause is in each cluster's Delivery."
      : concealer(state, key, undefined)(error.message);
    return failed('Rendered', {
      reason: error.reason,
      message: `It fails for ${listSome(failures.map(({ name }) => name))}. ${why}`,
    });
  }

  /** Gives the status that was there. */
  async #write({ key, object: { metadata } }: Template, wanted: HelmChartStatus): Promise<HelmChartStatus | undefined> {
    const { cache, objects } = this.#options;
    const before = cache.get<ObjectRecord>(storedKey(key))?.value.observed?.status;
    const observedGeneration = metadata.generation;
    const conditions = wanted.conditions?.map((condition) => ({ ...condition, observedGeneration }));
    const status = withTransitionTimes({ ...wanted, observedGeneration, conditions }, before, timestamp());
    this.#term.assertLeading();
    if (!jsonEqual(status, before)) await objects.observe(storedKey(key), metadata.uid ?? '', () => ({ status }));
    return before;
  }
}
