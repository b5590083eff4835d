import { backoffMs, type Backoff } from './backoff.js';
import { MAX_TIMER_MS } from './sleep.js';

export type WorkQueueOptions<K> = {
  /** If it throws, the key is tried again after a back-off. */
  work(key: K): Promise<void>;
  onError(error: unknown, key: K): void;
  signal: AbortSignal;
  /** How many keys may run at once. */
  concurrency: number;
  /**
   * A key's back-off normally ends with its first success. With `calmMs` it ends only when the key has needed none for
   * that long, which suits trouble that returns after each success.
   */
  backoff?: Backoff & { calmMs?: number };
};

const DEFAULT_BACKOFF = { firstMs: 20, maxMs: 5000 };

/** Runs `work` for each key, in the order of adding. Repeats merge, a key never runs twice at once, and failures back off. */
export class WorkQueue<K> {
  readonly #options: WorkQueueOptions<K>;
  readonly #waiting = new Set<K>();
  readonly #running = new Set<K>();
  readonly #backoffs = new Map<K, { count: number; dueAt: number }>();
  readonly #timers = new Map<K, { dueAt: number; timer: NodeJS.Timeout }>();
  #scheduled = false;

  constructor(options: WorkQueueOptions<K>) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#timers.forEach(({ timer }) => clearTimeout(timer)));
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  get running(): number {
    return this.#running.size;
  }

  /** The work starts in a later turn of the event loop, so a caller may add keys while it is changing what they are about. */
  add(key: K): void {
    this.#waiting.add(key);
    if (!this.#running.has(key)) this.#schedule();
  }

  /** A key has one timer. Of two calls, the one that is due first holds. */
  addAfter(key: K, delayMs: number): void {
    const dueAt = performance.now() + delayMs;
    const earlier = this.#timers.get(key);
    if (this.#options.signal.aborted || (earlier && earlier.dueAt <= dueAt)) return;
    clearTimeout(earlier?.timer);
    const fire = (): void => {
      this.#timers.delete(key);
      this.add(key);
    };
    this.#timers.set(key, { dueAt, timer: setTimeout(fire, Math.min(MAX_TIMER_MS, Math.max(0, delayMs))) });
  }

  /** Adds a key after a delay that doubles each time. Calls that come during that delay do not lengthen it. */
  addWithBackoff(key: K): void {
    const backoff: WorkQueueOptions<K>['backoff'] = this.#options.backoff ?? DEFAULT_BACKOFF;
    const now = performance.now();
    const last = this.#backoffs.get(key);
    if (last && last.dueAt > now && this.#timers.has(key)) return;
    const count = last && now - last.dueAt < (backoff.calmMs ?? Infinity) ? last.count + 1 : 0;
    const delayMs = backoffMs(backoff, count);
    this.#backoffs.set(key, { count, dueAt: now + delayMs });
    this.addAfter(key, delayMs);
  }

  /** Drops a key's timer and its record of failures. */
  forget(key: K): void {
    clearTimeout(this.#timers.get(key)?.timer);
    this.#timers.delete(key);
    this.#backoffs.delete(key);
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      const { signal, concurrency } = this.#options;
      for (const key of this.#waiting) {
        if (this.#running.has(key)) continue;
        if (signal.aborted || this.#running.size >= concurrency) return;
        void this.#run(key);
      }
    });
  }

  async #run(key: K): Promise<void> {
    const { signal, backoff } = this.#options;
    this.#waiting.delete(key);
    this.#running.add(key);
    try {
      await this.#options.work(key);
      if (backoff?.calmMs === undefined) this.#backoffs.delete(key);
    } catch (error) {
      if (!signal.aborted) this.#options.onError(error, key);
      this.addWithBackoff(key);
    }
    this.#running.delete(key);
    if (this.#waiting.size > 0) this.#schedule();
  }
}
