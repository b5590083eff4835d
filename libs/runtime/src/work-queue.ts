export type WorkQueueOptions<K> = {
  work(key: K): Promise<void>;
  onError(error: unknown, key: K): void;
  concurrency: number;
  signal: AbortSignal;
};

const MAX_BACKOFF_MS = 5000;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Runs `work` for each key that is added. Repeats merge, a key never runs twice at once, and failures back off. */
export class WorkQueue<K> {
  readonly #options: WorkQueueOptions<K>;
  readonly #waiting = new Set<K>();
  readonly #running = new Set<K>();
  readonly #failures = new Map<K, number>();
  readonly #timers = new Map<K, { at: number; timer: NodeJS.Timeout }>();
  #scheduled = false;

  constructor(options: WorkQueueOptions<K>) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#timers.forEach(({ timer }) => clearTimeout(timer)));
  }

  get depth(): number {
    return this.#waiting.size;
  }

  add(key: K): void {
    this.#waiting.add(key);
    this.#schedule();
  }

  /** Of two such calls for a key, the earlier time holds. */
  addAt(key: K, at: number): void {
    const earlier = this.#timers.get(key);
    if (this.#options.signal.aborted || (earlier && earlier.at <= at)) return;
    clearTimeout(earlier?.timer);
    const timer = setTimeout(
      () => {
        this.#timers.delete(key);
        this.add(key);
      },
      Math.min(MAX_TIMER_MS, Math.max(0, at - Date.now())),
    );
    this.#timers.set(key, { at, timer });
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      for (const key of this.#waiting) {
        if (this.#options.signal.aborted || this.#running.size >= this.#options.concurrency) return;
        if (!this.#running.has(key)) void this.#run(key);
      }
    });
  }

  async #run(key: K): Promise<void> {
    this.#waiting.delete(key);
    this.#running.add(key);
    try {
      await this.#options.work(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      if (!this.#options.signal.aborted) this.#options.onError(error, key);
      this.addAt(key, Date.now() + Math.min(MAX_BACKOFF_MS, 20 * 2 ** failures));
    }
    this.#running.delete(key);
    if (this.#waiting.size > 0) this.#schedule();
  }
}

/** Runs `work` on every item, so many at a time. It lets all that have started end before it throws. */
export async function eachAtOnce<T>(
  items: Iterable<T>,
  concurrency: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const all = [...items];
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < all.length) await work(all[next++] as T);
  };
  const outcomes = await Promise.allSettled(Array.from({ length: Math.min(concurrency, all.length) }, worker));
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}
