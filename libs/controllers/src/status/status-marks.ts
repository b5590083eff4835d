import type { ObjectKey } from '@umbra/api';
import { changeTime, collectionOf, type WatchCache } from '@umbra/apiserver';
import { MultiMap, parseReportKey, REPORTS, type DeliveryIndex, type Invalidation } from '@umbra/delivery';
import type { Informer } from '../informer.js';
import { Marks, type Scope } from './marks.js';
import type { Share } from './share.js';

const NAMESPACES = collectionOf('Namespace');
const LOOK_AGAIN_MS = 2000;

export type StatusMarksOptions = { cache: WatchCache; informer: Informer };

/** What is to be counted again. A change only marks the objects, sources and clusters that it concerns. */
export class StatusMarks {
  readonly keys = new Marks();
  readonly sources = new Set<string>();
  /** By source. */
  readonly deliveries = new Marks();
  /** Sources whose desired objects or ledger changed since this pass began, so that what it has counted may be out of date. */
  readonly unsettled = new Set<string>();
  /** When each source's contents were last seen to change. */
  readonly changedAt = new Map<string, number>();
  /** By cluster UID: the objects whose changes wait at a gate, which news of any other object there can open. */
  readonly gated = new MultiMap<string, ObjectKey>();
  readonly #index: DeliveryIndex;
  readonly #onMarked: () => void;
  readonly #signal: AbortSignal;
  readonly #later = { keys: new Marks(), sources: new Marks() };
  #timer: NodeJS.Timeout | undefined;

  /** At first, everything is marked. */
  constructor(
    { cache, informer }: StatusMarksOptions,
    readonly share: Share,
    onMarked: () => void,
    signal: AbortSignal,
  ) {
    this.#index = informer.index;
    this.#onMarked = onMarked;
    this.#signal = signal;
    signal.addEventListener('abort', () => clearTimeout(this.#timer));
    informer.subscribe((invalidation) => this.#invalidated(invalidation), signal);
    cache.onChange(({ collection, key }) => {
      if (collection === NAMESPACES) this.#markSourcesIn(key.slice(key.lastIndexOf('/') + 1));
      if (collection.startsWith(REPORTS)) this.#reported(parseReportKey(key));
    }, signal);

    const { ledgers, selections, templates } = this.#index;
    for (const { id } of this.#index.sources()) {
      this.markSource(id, 'all');
      this.markKeys([...(selections.get(id)?.wanted.keys() ?? []), ...ledgers.entries(id).keys()], 'all');
    }
    // These may have lost their last Subscription just as the last leader stopped.
    this.markKeys(templates.observed(), 'all');
  }

  get size(): number {
    return this.keys.size + this.sources.size;
  }

  /** A Cluster that is gone has no name to go by, and every replica counts it out. */
  isInShare(clusterUid: string): boolean {
    const name = this.#index.clusters.get(clusterUid)?.name;
    return name === undefined || this.share(name);
  }

  markKeys(keys: Iterable<ObjectKey>, scope: Scope): void {
    for (const key of keys) this.keys.add(key, scope);
    this.#onMarked();
  }

  markSource(sourceId: string, scope: Scope): void {
    this.sources.add(sourceId);
    this.deliveries.add(sourceId, scope);
    this.#onMarked();
  }

  /** For what a removal or a departure waits for, which can change with no news of the object or source itself. */
  markLater(what: 'keys' | 'sources', name: string, clusterUid: string): void {
    this.#later[what].add(name, [clusterUid]);
    if (!this.#signal.aborted) this.#timer ??= setTimeout(() => this.#lookAgain(), LOOK_AGAIN_MS);
  }

  #reported({ key, clusterUid }: { key: ObjectKey; clusterUid: string }): void {
    if (!this.isInShare(clusterUid)) return;
    const { ledgers } = this.#index;
    this.markKeys([key], [clusterUid]);
    this.#markGated([clusterUid]);
    for (const sourceId of ledgers.holding(key))
      this.markSource(sourceId, ledgers.get(sourceId)?.seats[clusterUid] ? [clusterUid] : []);
  }

  #invalidated(invalidation: Invalidation): void {
    const { ledgers } = this.#index;
    if (invalidation.type === 'contents') this.changedAt.set(invalidation.sourceId, changeTime());
    if (invalidation.type === 'reachability') {
      const { clusterUid } = invalidation;
      this.#markGated([clusterUid]);
      for (const sourceId of ledgers.boundTo(clusterUid)) this.markSource(sourceId, [clusterUid]);
    }
    if (invalidation.type !== 'orders' && invalidation.type !== 'desired') return;
    const { sourceId, keys = [] } = invalidation;
    this.unsettled.add(sourceId);
    // Listing most of a fleet for each of many objects would cost more than counting the rest too.
    const isFew =
      invalidation.type === 'orders' && 2 * invalidation.clusterUids.length < ledgers.clusters(sourceId).length;
    const scope = isFew ? invalidation.clusterUids : 'all';
    this.markKeys(keys, scope);
    this.#markGated(isFew ? invalidation.clusterUids : this.gated.keys());
    this.markSource(sourceId, invalidation.type === 'orders' ? scope : []);
  }

  #markGated(clusterUids: Iterable<string>): void {
    for (const uid of clusterUids) for (const key of this.gated.get(uid)) this.keys.add(key, [uid]);
  }

  /** A Subscription's notes say whether its Namespace has labels that are not sent. */
  #markSourcesIn(namespace: string): void {
    for (const { id, subscription } of this.#index.sources())
      if (subscription.metadata.namespace === namespace) this.markSource(id, []);
  }

  #lookAgain(): void {
    this.#timer = undefined;
    const { keys, sources } = this.#later;
    for (const key of keys.names()) this.markKeys([key], keys.take(key));
    for (const sourceId of sources.names()) this.markSource(sourceId, sources.take(sourceId));
  }
}
