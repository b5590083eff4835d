import { randomUUID } from 'node:crypto';
import type { DeliveryStatus } from '@umbra/api';
import { collectionOf, type ObjectRecord, type WatchCache } from '@umbra/apiserver';
import {
  isActiveIn,
  cutRevision,
  KIND,
  partKey,
  pastTheLimit,
  revisionKey,
  sourceIdOf,
  storedDelivery,
  unusedParts,
  unusedRevisions,
  type Source,
} from '@umbra/delivery';
import { eachAtOnce, inSlices, WorkQueue, type TimeSlicer } from '@umbra/runtime';
import { ABSENT } from '@umbra/store';
import type { Logger } from 'pino';
import type { Histogram } from 'prom-client';
import type { Term } from './term.js';
import type { Informer } from './informer.js';

/** Changes make one Revision until there has been so long a quiet, or the first of them is so old. */
const BATCH_MS = { quiet: 2000, most: 15_000 };
const CONCURRENT_WRITES = 32;

export type RevisionControllerOptions = {
  cache: WatchCache;
  informer: Informer;
  slicer: TimeSlicer;
  /** Takes the seconds that each Revision took to cut and store. */
  cutTimes: Histogram;
  log: Logger;
};

/** The leader's loop that cuts Revisions, and deletes those that are past their limit. */
export class RevisionController {
  readonly #options: RevisionControllerOptions;
  readonly #term: Term;
  readonly #queue: WorkQueue<string>;
  /** When the first and the last of each source's unrecorded changes came. */
  readonly #batches = new Map<string, { first: number; last: number }>();

  constructor(options: RevisionControllerOptions, term: Term) {
    const { cache, informer, log } = options;
    const { index } = informer;
    this.#options = options;
    this.#term = term;
    this.#queue = new WorkQueue({
      work: (sourceId) => this.#reconcile(sourceId),
      onError: (err, source) => log.warn({ err, source }, 'cannot write a Revision'),
      concurrency: 4,
      signal: term.signal,
    });
    informer.subscribe((invalidation) => {
      if (invalidation.type === 'contents') this.#changed(invalidation.sourceId);
      else if ('sourceId' in invalidation) this.#queue.addAfter(invalidation.sourceId, BATCH_MS.quiet);
    }, term.signal);
    // A Revision can go once no Delivery names it.
    cache.onChange(({ collection, previous }) => {
      if (collection === collectionOf(KIND.delivery) && previous)
        this.#queue.addAfter(sourceIdOf(previous.value as ObjectRecord), BATCH_MS.quiet);
    }, term.signal);
    for (const id of [...index.histories.ids(), ...Array.from(index.sources(), (source) => source.id)])
      this.#changed(id);
  }

  get waiting(): number {
    return this.#batches.size;
  }

  #changed(sourceId: string): void {
    const last = performance.now();
    this.#batches.set(sourceId, { first: this.#batches.get(sourceId)?.first ?? last, last });
    this.#queue.addAfter(sourceId, BATCH_MS.quiet);
  }

  async #reconcile(sourceId: string): Promise<void> {
    const { first = -Infinity, last = -Infinity } = this.#batches.get(sourceId) ?? {};
    const waitMs = Math.min(last + BATCH_MS.quiet, first + BATCH_MS.most) - performance.now();
    if (waitMs > 0) return this.#queue.addAfter(sourceId, waitMs);
    this.#batches.delete(sourceId);
    const source = this.#options.informer.index.source(sourceId);
    if (!source) return this.#deleteAll(sourceId);
    if (source.access || source.deleting) return;
    await this.#cut(source);
    await this.#prune(sourceId);
  }

  async #cut(source: Source): Promise<void> {
    const { cache, informer, cutTimes } = this.#options;
    const started = performance.now();
    const cut = cutRevision(informer.state(), source, randomUUID());
    if (!cut) return;
    const { number, parts, header } = cut;
    // A leader that stopped half way through this Revision may have left parts that are no longer to be in it.
    const strays = [...informer.index.histories.of(source.id).writtenFor(number)].filter((id) => !parts.has(id));
    await this.#delete(strays.map((id) => partKey(source.id, number, id)));
    await eachAtOnce(parts, CONCURRENT_WRITES, ([id, part]) => {
      this.#term.assertLeading();
      const key = partKey(source.id, number, id);
      return cache.put(key, part, cache.get(key)?.revision ?? ABSENT);
    });
    this.#term.assertLeading();
    await cache.put(revisionKey(source.id, number), header, ABSENT);
    cutTimes.observe((performance.now() - started) / 1000);
  }

  /** Headers go before parts, so that no Revision is ever read with some of its parts missing. */
  async #prune(sourceId: string): Promise<void> {
    const { cache, informer } = this.#options;
    const { index } = informer;
    const source = index.source(sourceId);
    if (source && pastTheLimit(index, source).length > 0) {
      const shown = new Set<number | undefined>();
      await this.#options.slicer.each(index.ledgers.clusters(sourceId), (uid) => {
        const cluster = isActiveIn(index, sourceId, uid) ? index.clusters.get(uid) : undefined;
        const status: DeliveryStatus | undefined = cluster && storedDelivery(cache, source, cluster)?.observed?.status;
        shown.add(status?.revision).add(status?.currentRevision);
      });
      const unused = await inSlices(unusedRevisions(informer.state(), source, shown));
      await this.#delete(unused.map((number) => revisionKey(sourceId, number)));
    }
    for (let keys = unusedParts(index, sourceId); keys.length > 0; keys = unusedParts(index, sourceId))
      await this.#delete(keys);
  }

  async #deleteAll(sourceId: string): Promise<void> {
    const history = this.#options.informer.index.histories.of(sourceId);
    await this.#delete(history.numbers.map((number) => revisionKey(sourceId, number)));
    const parts = [...history.ids()].flatMap((id) =>
      history.partsOf(id).map(({ number }) => partKey(sourceId, number, id)),
    );
    await this.#delete(parts);
  }

  #delete(keys: readonly string[]): Promise<void> {
    return eachAtOnce(keys, CONCURRENT_WRITES, (key) => {
      this.#term.assertLeading();
      return this.#options.cache.update(key, () => null);
    });
  }
}
