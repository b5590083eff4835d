import { DIVISION_KEY, SUMMARIES, type Division } from '@umbra/delivery';
import { jsonEqual } from '@umbra/kube';
import { eachAtOnce, WorkQueue } from '@umbra/runtime';
import { LRUCache } from 'lru-cache';
import { beginTerm, type OwnTerm, type Term } from '../term.js';
import { Announcer } from './announcer.js';
import { Cadence, type Load } from './cadence.js';
import { counter, type CounterOptions, type Pass } from './counter.js';
import { Merger } from './merger.js';
import { StatusMarks } from './status-marks.js';
import { StatusWriter, type StatusWriterOptions } from './status-writer.js';

export type StatusControllerOptions = CounterOptions &
  StatusWriterOptions & {
    load: () => Load;
    /** The IDs of the other replicas that are to count the fleet now, on a store where any can. */
    helpers?: () => string[];
  };

const REVIEW_MS = 1000;
/** A helper that runs, and yet does not answer for this long, is then left out for so long. */
const LATE_MS = { patience: 60_000, leftOut: 600_000 };

/** After a helper is lost, no new one is taken on for so long, or a replica that keeps crashing would hold up every round. */
const WARY_MS = 30_000;

/** One way of counting the fleet, from a full count on. */
type Work = {
  helpers: string[];
  marks: StatusMarks;
  writer: StatusWriter;
  merger: Merger | undefined;
  pass: Pass;
  term: OwnTerm;
};

/** The leader's loop that turns reports into status. It counts the fleet itself, or divides that among other replicas. */
export class StatusController {
  readonly #options: StatusControllerOptions;
  readonly #term: Term;
  readonly #announcer: Announcer;
  readonly #queue: WorkQueue<'pass' | 'review'>;
  readonly #leftOutUntil = new LRUCache<string, number>({ max: 100 });
  #waryUntil = 0;
  #work: Work;

  constructor(options: StatusControllerOptions, term: Term) {
    const { informer, events, load, log } = options;
    this.#options = options;
    this.#term = term;
    this.#announcer = new Announcer(events);
    const cadence = new Cadence(load, informer.index.clusters.size, term.signal);
    this.#queue = new WorkQueue({
      work: async (job) => {
        if (job === 'review') await this.#review();
        else if (this.waiting > 0 || this.#work.merger?.hasNews)
          await cadence.run(
            () => this.#pass(),
            () => this.#work.writer.claimsTooMuch,
          );
      },
      onError: (err) => log.warn({ err }, 'cannot work out the status'),
      concurrency: 2,
      signal: term.signal,
    });
    this.#work = this.#begin(this.#helpersAfter([]));
    if (options.helpers) this.#queue.add('review');
  }

  get waiting(): number {
    return this.#work.marks.size;
  }

  #helpersAfter(present: string[]): string[] {
    const now = performance.now();
    const fit = (this.#options.helpers?.() ?? []).filter((id) => (this.#leftOutUntil.get(id) ?? 0) <= now);
    const staying = present.filter((id) => fit.includes(id));
    if (staying.length < present.length) this.#waryUntil = now + WARY_MS;
    return now < this.#waryUntil ? staying : fit.sort();
  }

  #begin(helpers: string[]): Work {
    const term = beginTerm(this.#term.signal, () => this.#term.assertLeading());
    const wake = (): void => this.#queue.add('pass');
    const marks = new StatusMarks(this.#options, () => helpers.length === 0, wake, term.signal);
    const parts = { ...this.#options, marks, term };
    const writer = new StatusWriter({ ...parts, announcer: this.#announcer });
    const merger = helpers.length > 0 ? new Merger({ ...parts, results: writer }, helpers, wake) : undefined;
    const pass = merger ? (): Promise<boolean> => merger.pass() : counter({ ...parts, results: writer });
    return { helpers, marks, writer, merger, pass, term };
  }

  async #pass(): Promise<boolean> {
    const { pass, term } = this.#work;
    try {
      return await pass();
    } catch (error) {
      if (term.signal.aborted) return false;
      throw error;
    }
  }

  /** Starts afresh if the helpers have changed, and deletes what earlier ones have left. */
  async #review(): Promise<void> {
    const { cache, log } = this.#options;
    this.#queue.addAfter('review', REVIEW_MS);
    for (const replica of this.#work.merger?.lateBy(LATE_MS.patience) ?? []) {
      log.warn({ replica }, 'a replica has not counted its share of the status, and is left out for a while');
      this.#leftOutUntil.set(replica, performance.now() + LATE_MS.leftOut);
    }
    const helpers = this.#helpersAfter(this.#work.helpers);
    if (!jsonEqual(helpers, this.#work.helpers) || this.#work.merger?.isBroken) {
      log.info({ helpers }, 'counting the status afresh');
      this.#work.term.end();
      this.#work = this.#begin(helpers);
    }

    const id = this.#work.merger?.id;
    await cache.update<Division>(DIVISION_KEY, (current) => {
      if (!current || current.value.id === id) return undefined;
      this.#term.assertLeading();
      return null;
    });
    const leftOver = [...cache.collections()]
      .filter((collection) => collection.startsWith(SUMMARIES) && collection !== `${SUMMARIES}${id}`)
      .flatMap((collection) => Array.from(cache.list(collection), ({ key }) => key));
    // A few at a time, so that the next review is not kept waiting.
    await eachAtOnce(leftOver.slice(0, 1000), 32, (key) =>
      cache.update(key, () => {
        this.#term.assertLeading();
        return null;
      }),
    );
  }
}
