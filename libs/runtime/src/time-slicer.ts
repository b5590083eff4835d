import type { Steps } from '@umbra/kube';
import { sleep } from './sleep.js';

/** Short enough that a request which waits behind a few slices is still quick. */
const SLICE_MS = 3;
/** So that an endless stream of connections slows sliced work, but cannot stop it, however long they make each turn. */
const MAX_GIVEN_WAY = { slices: 10, ms: 10, patientMs: 100 };

/** A slice that ran over by so much is followed by a pause as long. Most work takes many turns, and one would not do. */
const PAUSE_MS = 10;

/** The time that a loop may hold the event loop. The loop checks `isSpent`, and then awaits `next`. */
export class TimeSlice {
  readonly #lengthMs: number;
  #endsAt: number;

  constructor(lengthMs = SLICE_MS) {
    this.#lengthMs = lengthMs;
    this.#endsAt = performance.now() + lengthMs;
  }

  get isSpent(): boolean {
    return performance.now() >= this.#endsAt;
  }

  /** Lets the event loop turn, and starts a new slice. */
  async next(): Promise<void> {
    await new Promise((resolve) => setImmediate(resolve));
    this.#endsAt = performance.now() + this.#lengthMs;
  }
}

/** Nothing, unless a slice that began then is spent. */
function pauseAfter(since: number): Promise<void> | undefined {
  const overMs = performance.now() - since - SLICE_MS;
  if (overMs < 0) return undefined;
  return overMs < PAUSE_MS ? new Promise((resolve) => setImmediate(resolve)) : sleep(PAUSE_MS);
}

/** Does work that cannot be divided and, if it took long, lets others be served before the caller goes on. */
export async function inSlice<T>(work: () => T): Promise<T> {
  const since = performance.now();
  const result = work();
  await pauseAfter(since);
  return result;
}

/** Runs the steps, and lets others be served between them whenever a slice is spent. */
export async function inSlices<T>(steps: Steps<T>): Promise<T> {
  for (let since = performance.now(); ;) {
    const step = steps.next();
    const pause = pauseAfter(since);
    if (pause) since = await pause.then(() => performance.now());
    if (step.done) return step.value;
  }
}

export type TimeSlicerOptions = {
  /** With 0, one piece of work runs in each turn. */
  sliceMs?: number;
  /** A line that gives way while this one has work waiting. */
  aheadOf?: TimeSlicer;
  /** No edit waits for this line, so it goes on giving way even when turns are long. */
  isPatient?: boolean;
};

/**
 * A line for work that a whole fleet can ask for at once. All of it shares one slice in each turn of the event loop,
 * in the order of asking, so a request waits for that slice and not for the whole line.
 */
export class TimeSlicer {
  readonly #sliceMs: number;
  readonly #givesWayMs: number;
  readonly #aheadOf: TimeSlicer | undefined;
  /** Two stacks make a queue whose every step is cheap, however long it is. */
  #arriving: ((slice: TimeSlice) => void)[] = [];
  #leaving: ((slice: TimeSlice) => void)[] = [];
  #scheduled = false;
  #givingWay = false;
  #slicesSkipped = 0;
  #waitingSince = 0;

  constructor({ sliceMs = SLICE_MS, aheadOf, isPatient }: TimeSlicerOptions = {}) {
    this.#sliceMs = sliceMs;
    this.#givesWayMs = isPatient ? MAX_GIVEN_WAY.patientMs : MAX_GIVEN_WAY.ms;
    this.#aheadOf = aheadOf;
  }

  get waiting(): number {
    return this.#arriving.length + this.#leaving.length;
  }

  /** Only what `work` does before its first `await` counts towards the slice. */
  run<T>(work: (slice: TimeSlice) => T | Promise<T>): Promise<T> {
    return new Promise((resolve) => this.post((slice) => resolve(new Promise<T>((done) => done(work(slice))))));
  }

  /** As `run`, for work that does not throw. With no promise, it takes no memory while it waits. */
  post(work: (slice: TimeSlice) => void): void {
    this.#arriving.push(work);
    this.#schedule();
  }

  /** Visits the items in order, over as many slices as that takes. */
  async each<T>(items: readonly T[], visit: (item: T) => unknown): Promise<void> {
    for (let at = 0; at < items.length;) {
      await this.run((slice) => {
        do visit(items[at++] as T);
        while (at < items.length && !slice.isSpent);
      });
    }
  }

  /** Skips the next slice. Node accepts one connection in each turn, so while connections queue, turns must be short. */
  giveWay(): void {
    this.#givingWay = this.#scheduled;
  }

  #schedule(): void {
    if (this.#scheduled || this.waiting === 0) return;
    this.#scheduled = true;
    if (this.#slicesSkipped === 0) this.#waitingSince = performance.now();
    setImmediate(() => {
      const isSkipped =
        this.#givingWay &&
        this.#slicesSkipped < MAX_GIVEN_WAY.slices &&
        performance.now() - this.#waitingSince < this.#givesWayMs;
      this.#givingWay = false;
      this.#slicesSkipped = isSkipped ? this.#slicesSkipped + 1 : 0;
      if (!isSkipped) this.#runSlice();
      this.#scheduled = false;
      this.#schedule();
    });
  }

  #runSlice(): void {
    if (this.#leaving.length === 0) [this.#leaving, this.#arriving] = [this.#arriving.reverse(), []];
    const slice = new TimeSlice(this.#sliceMs);
    do this.#leaving.pop()?.(slice);
    while (this.#leaving.length > 0 && !slice.isSpent);
    if (this.waiting > 0) this.#aheadOf?.giveWay();
  }
}
