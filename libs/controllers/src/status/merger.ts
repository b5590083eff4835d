import { randomUUID } from 'node:crypto';
import type { ObjectKey } from '@umbra/api';
import { collectionOf, type ObjectRecord } from '@umbra/apiserver';
import {
  boundClusters,
  byFirstName,
  countingOf,
  DIVISION_KEY,
  isUpToDate,
  KIND,
  sourceIdOf,
  storedDelivery,
  SUMMARIES,
  SummaryKeys,
  type Answer,
  type Division,
  type Group,
  type ObjectState,
  type ObjectSummary,
  type SourceSummary,
  type Template,
} from '@umbra/delivery';
import { countClusters } from '@umbra/interpreter';
import type { CounterParts } from './counter.js';
import { workOff } from './work-off.js';

const DELIVERIES = collectionOf(KIND.delivery);

/**
 * The leader's part in a division. It counts no cluster itself. Each pass begins a round, waits until every helper has
 * answered, and adds up their summaries.
 */
export class Merger {
  readonly id = randomUUID();
  /** The shares do not add up to the fleet, so they must be counted afresh. */
  isBroken = false;
  readonly #parts: CounterParts;
  readonly #helpers: string[];
  readonly #shares: SummaryKeys[];
  /** The objects whose summaries have changed. */
  readonly #summarized = new Set<ObjectKey>();
  #round = 0;
  #waiting: { since: number; end: () => void } | undefined;

  constructor(parts: CounterParts, helpers: string[], onNews: () => void) {
    this.#parts = parts;
    this.#helpers = helpers;
    this.#shares = helpers.map((_id, share) => new SummaryKeys(this.id, share));
    const { cache, marks, term } = parts;
    term.signal.addEventListener('abort', () => this.#waiting?.end());
    cache.onChange(({ collection, key: stored, current }) => {
      // A Subscription's status quotes one Delivery, whose reason can change while every count stays the same.
      if (collection === DELIVERIES && current) marks.sources.add(sourceIdOf(current.value as ObjectRecord));
      if (collection !== SUMMARIES + this.id) return;
      const { key, sourceId } = SummaryKeys.parse(stored);
      if (key !== undefined) return void this.#summarized.add(key);
      if (sourceId !== undefined) return void marks.sources.add(sourceId);
      if (this.#behind().length === 0) this.#waiting?.end();
      if (this.hasNews) onNews();
    }, term.signal);
  }

  /** Whether a round is called for, though nothing may be marked on the leader. */
  get hasNews(): boolean {
    return (
      this.#summarized.size > 0 || this.#answers().some((answer) => answer?.round !== this.#round || answer.hasNews)
    );
  }

  /** The helpers that have left a round unanswered for so long. */
  lateBy(ms: number): string[] {
    return this.#waiting && performance.now() - this.#waiting.since > ms ? this.#behind() : [];
  }

  async pass(): Promise<boolean> {
    const { informer, marks, slicer } = this.#parts;
    const { templates } = informer.index;
    marks.unsettled.clear();
    // The helpers count these versions or later ones. What changes from here on is left for the next round.
    const due = new Map(marks.keys.names().map((key) => [key, templates.get(key)]));
    for (const key of due.keys()) marks.keys.take(key);
    try {
      await this.#ask();
    } catch (error) {
      marks.markKeys(due.keys(), 'all');
      throw error;
    }
    for (const key of this.#summarized) if (!marks.keys.has(key)) due.set(key, templates.get(key));
    this.#summarized.clear();
    return workOff(this.#parts, [...due.keys()], {
      object: (key) => slicer.run(() => this.#mergeObject(key, due.get(key))),
      source: (sourceId) => slicer.run(() => this.#mergeSource(sourceId)),
    });
  }

  #answers(): (Answer | undefined)[] {
    return this.#shares.map(({ answer }) => this.#parts.cache.get<Answer>(answer)?.value);
  }

  #behind(): string[] {
    const answers = this.#answers();
    return this.#helpers.filter((_id, share) => answers[share]?.round !== this.#round);
  }

  async #ask(): Promise<void> {
    const { cache, term } = this.#parts;
    const division = { id: this.id, helpers: this.#helpers, round: ++this.#round };
    await cache.update<Division>(DIVISION_KEY, () => {
      term.assertLeading();
      return division;
    });
    if (this.#behind().length > 0 && !term.signal.aborted)
      await new Promise<void>((end) => (this.#waiting = { since: performance.now(), end }));
    this.#waiting = undefined;
    term.assertLeading();
  }

  async #mergeObject(key: ObjectKey, template: Template | undefined): Promise<void> {
    const { cache, informer, marks, results, term } = this.#parts;
    term.assertLeading();
    const groups: Group<ObjectState>[] = [];
    for (const keys of this.#shares) {
      let summary;
      for (let page = 0; (summary = cache.get<ObjectSummary>(keys.object(key, page))); page++)
        groups.push(...summary.value.groups);
    }
    const { wanting } = countingOf(informer.index, key);
    for (const sourceId of wanting) marks.sources.add(sourceId);
    await results.object({ key, template, wanting, groups: groups.sort(byFirstName) });
  }

  async #mergeSource(id: string): Promise<void> {
    const { cache, informer, marks, results, term } = this.#parts;
    const { index } = informer;
    term.assertLeading();
    marks.deliveries.take(id);
    const [source, ledger] = [index.source(id), index.ledgers.get(id)];
    if (!source) marks.changedAt.delete(id);
    if (!source || source.access || !ledger || !isUpToDate(ledger, source)) return results.uncounted(id);
    const fingerprint = index.fingerprint(source);
    const summaries = this.#shares.map((keys) => cache.get<SourceSummary>(keys.source(id))?.value);
    if (summaries.some((summary) => summary?.fingerprint !== fingerprint)) return;
    const active = summaries.flatMap((summary) => summary?.groups ?? []).sort(byFirstName);
    const [counted, bound] = [countClusters(active), boundClusters(index, source, ledger).uids.length];
    // What has changed since the round began is not counted, so no success is claimed before the next.
    if (marks.unsettled.has(id) && (counted !== bound || active.some(({ state }) => state.Applied))) return;
    if (counted !== bound) {
      this.isBroken = true;
      throw new Error(`the replicas have counted ${counted} of a Subscription's ${bound} clusters`);
    }
    await results.source({
      source,
      ledger,
      basis: { fingerprint, changedAt: marks.changedAt.get(id) },
      active,
      deliveryTo: (cluster) => storedDelivery(cache, source, cluster)?.observed?.status ?? {},
    })();
  }
}
