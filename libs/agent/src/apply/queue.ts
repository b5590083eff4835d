import type { ObjectKey } from '@umbra/api';
import { stageOf } from '@umbra/interpreter';

/** Writes that come together cost a cluster about a quarter less than the same in a trickle, so they go in waves. */
const PLACES = { all: 100, refillAt: 25 };
/** A large object takes more places, since it is in memory several times over while it is written. */
const CHARS_PER_PLACE = 160 * 1024;
const MAX_BACKOFF_MS = 15_000;
/** An object that has been left in peace for this long starts again with no delay. */
const CALM_MS = 30_000;

/** `again` asks for another look after a delay that grows each time. */
export type Work = (key: ObjectKey) => Promise<'done' | 'again'>;

/** First in, first out, except that nothing starts while an object of an earlier stage is being written. */
export class ApplyQueue {
  readonly #work: Work;
  readonly #charsOf: (key: ObjectKey) => number;
  readonly #waiting = new Set<ObjectKey>();
  readonly #running = new Map<ObjectKey, number>();
  readonly #backoffs = new Map<ObjectKey, { count: number; at: number; timer?: NodeJS.Timeout }>();
  #taken = 0;

  constructor(work: Work, charsOf: (key: ObjectKey) => number) {
    this.#work = work;
    this.#charsOf = charsOf;
  }

  get depth(): number {
    return this.#waiting.size + this.#running.size;
  }

  add(key: ObjectKey): void {
    this.#waiting.add(key);
    this.#pump();
  }

  /** For what may keep recurring, such as a fight with another controller over a field. */
  addWithBackoff(key: ObjectKey): void {
    const last = this.#backoffs.get(key);
    if (last?.timer) return;
    const count = last && performance.now() - last.at < CALM_MS ? last.count + 1 : 0;
    const timer = setTimeout(
      () => {
        this.#backoffs.set(key, { count, at: performance.now() });
        this.add(key);
      },
      Math.min(MAX_BACKOFF_MS, 50 * 2 ** count),
    );
    this.#backoffs.set(key, { count, at: performance.now(), timer: timer.unref() });
  }

  reset(key: ObjectKey): void {
    clearTimeout(this.#backoffs.get(key)?.timer);
    this.#backoffs.delete(key);
  }

  #isWritingBefore(stage: number): boolean {
    for (const other of this.#running.values()) if (other < stage) return true;
    return false;
  }

  #pump(): void {
    for (const key of this.#waiting) {
      if (this.#running.has(key)) continue;
      const stage = stageOf(key);
      if (this.#taken >= PLACES.all || this.#isWritingBefore(stage)) return;
      const places = 1 + Math.floor(this.#charsOf(key) / CHARS_PER_PLACE);
      this.#waiting.delete(key);
      this.#running.set(key, stage);
      this.#taken += places;
      void this.#work(key).then((result) => {
        this.#running.delete(key);
        this.#taken -= places;
        if (result === 'again') this.addWithBackoff(key);
        if (this.#taken <= PLACES.refillAt) this.#pump();
      });
    }
  }
}
