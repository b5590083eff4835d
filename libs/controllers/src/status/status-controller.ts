import type { ObjectKey } from '@umbra/api';
import { collectionOf } from '@umbra/apiserver';
import { parseReportKey, REPORTS, type DeliveryIndex, type Invalidation } from '@umbra/delivery';
import { eachAtOnce, WorkQueue } from '@umbra/runtime';
import type { Logger } from 'pino';
import type { Term } from '../election.js';
import { Cadence, type Load } from './cadence.js';
import { Marks, type Scope } from './marks.js';
import { ObjectStatuses, type ObjectStatusOptions } from './object-statuses.js';
import { SourceStatuses } from './source-statuses.js';

export type StatusControllerOptions = ObjectStatusOptions & { load: () => Load; log: Logger };

const MAX_PENDING_WRITES = 64;
const NAMESPACES = collectionOf('Namespace');
const LOOK_AGAIN_MS = 2000;

/**
 * The leader's loop that turns reports into status. A change only marks the objects, sources and clusters that it
 * concerns. Each pass then counts the marked objects in those clusters, and after them writes the marked sources.
 */
export class StatusController {
  readonly #options: StatusControllerOptions;
  readonly #index: DeliveryIndex;
  readonly #objects: ObjectStatuses;
  readonly #sources: SourceStatuses;
  readonly #queue: WorkQueue<'pass' | 'look again'>;
  readonly #markedKeys = new Marks();
  readonly #markedSources = new Set<string>();
  readonly #later = { keys: new Marks(), sources: new Marks() };

  constructor(options: StatusControllerOptions, term: Term) {
    const { informer, load, log } = options;
    this.#options = options;
    this.#index = informer.index;
    const later = (marks: Marks, name: string, clusterUid: string): void => {
      marks.add(name, [clusterUid]);
      this.#queue.addAfter('look again', LOOK_AGAIN_MS);
    };
    this.#sources = new SourceStatuses(
      options,
      {
        now: (sourceId, scope) => this.#markSource(sourceId, scope),
        later: (sourceId, clusterUid) => later(this.#later.sources, sourceId, clusterUid),
      },
      term,
    );
    this.#objects = new ObjectStatuses(
      options,
      {
        progressOf: (sourceId) => this.#sources.progressOf(sourceId),
        counted: (sourceId) => this.#markedSources.add(sourceId),
        obstructed: (key, clusterUid) => later(this.#later.keys, key, clusterUid),
      },
      term,
    );
    const cadence = new Cadence(load, informer.index.clusters.size, term.signal);
    this.#queue = new WorkQueue({
      work: async (job) => {
        if (job === 'look again') this.#lookAgain();
        else if (this.waiting > 0)
          await cadence.run(
            () => this.#pass(),
            () => this.#sources.claimsTooMuch,
          );
      },
      onError: (err) => log.warn({ err }, 'cannot work out the status'),
      concurrency: 1,
      signal: term.signal,
    });
    this.#subscribe(term.signal);
  }

  get waiting(): number {
    return this.#markedKeys.size + this.#markedSources.size;
  }

  #subscribe(signal: AbortSignal): void {
    const { cache, informer } = this.#options;
    const { ledgers, selections, templates } = this.#index;
    informer.subscribe((invalidation) => this.#invalidated(invalidation), signal);
    cache.onChange(({ collection, key: stored }) => {
      if (collection === NAMESPACES) this.#markSourcesIn(stored.slice(stored.lastIndexOf('/') + 1));
      if (!collection.startsWith(REPORTS)) return;
      const { key, clusterUid } = parseReportKey(stored);
      this.#markKeys([key], [clusterUid]);
      this.#markGated([clusterUid]);
      for (const sourceId of ledgers.holding(key))
        this.#markSource(sourceId, ledgers.get(sourceId)?.seats[clusterUid] ? [clusterUid] : []);
    }, signal);

    for (const { id } of this.#index.sources()) {
      this.#markSource(id, 'all');
      this.#markKeys([...(selections.get(id)?.wanted.keys() ?? []), ...ledgers.entries(id).keys()], 'all');
    }
    // These may have lost their last Subscription just as the last leader stopped.
    this.#markKeys(templates.observed(), 'all');
  }

  #invalidated(invalidation: Invalidation): void {
    const { ledgers } = this.#index;
    if (invalidation.type === 'contents') this.#sources.contentsChanged(invalidation.sourceId);
    if (invalidation.type === 'reachability') {
      const { clusterUid } = invalidation;
      this.#markGated([clusterUid]);
      for (const sourceId of ledgers.boundTo(clusterUid)) this.#markSource(sourceId, [clusterUid]);
    }
    if (invalidation.type !== 'orders' && invalidation.type !== 'desired') return;
    const { sourceId, keys = [] } = invalidation;
    this.#sources.unsettled.add(sourceId);
    // Listing most of a fleet for each of many objects would cost more than counting the rest too.
    const isFew =
      invalidation.type === 'orders' && 2 * invalidation.clusterUids.length < ledgers.clusters(sourceId).length;
    const scope = isFew ? invalidation.clusterUids : 'all';
    this.#markKeys(keys, scope);
    this.#markGated(isFew ? invalidation.clusterUids : this.#objects.gated.keys());
    this.#markSource(sourceId, invalidation.type === 'orders' ? scope : []);
  }

  #markKeys(keys: Iterable<ObjectKey>, scope: Scope): void {
    for (const key of keys) this.#markedKeys.add(key, scope);
    this.#queue.add('pass');
  }

  #markGated(clusterUids: Iterable<string>): void {
    for (const uid of clusterUids) for (const key of this.#objects.gated.get(uid)) this.#markedKeys.add(key, [uid]);
  }

  #markSource(sourceId: string, scope: Scope): void {
    this.#markedSources.add(sourceId);
    this.#sources.markStale(sourceId, scope);
    this.#queue.add('pass');
  }

  /** A Subscription's notes say whether its Namespace has labels that are not sent. */
  #markSourcesIn(namespace: string): void {
    for (const { id, subscription } of this.#index.sources())
      if (subscription.metadata.namespace === namespace) this.#markSource(id, []);
  }

  #lookAgain(): void {
    const { keys, sources } = this.#later;
    for (const key of keys.names()) this.#markKeys([key], keys.take(key));
    for (const sourceId of sources.names()) this.#markSource(sourceId, sources.take(sourceId));
  }

  /** Says whether any write failed. What did is marked again. */
  async #pass(): Promise<boolean> {
    this.#sources.unsettled.clear();
    let failed = false;
    const each = (
      names: string[],
      work: (name: string) => Promise<void>,
      again: (name: string) => void,
    ): Promise<void> =>
      eachAtOnce(names, MAX_PENDING_WRITES, (name) =>
        work(name).catch((err: unknown) => {
          if (!failed) this.#options.log.warn({ err }, 'cannot write a status');
          failed = true;
          again(name);
        }),
      );
    await each(
      this.#markedKeys.names(),
      (key) => this.#objects.update(key, this.#markedKeys.take(key)),
      (key) => this.#markKeys([key], 'all'),
    );
    await each(
      [...this.#markedSources],
      (sourceId) => {
        this.#markedSources.delete(sourceId);
        return this.#options.slicer.run(() => this.#sources.update(sourceId));
      },
      (sourceId) => this.#markSource(sourceId, 'all'),
    );
    return failed;
  }
}
