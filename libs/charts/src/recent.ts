import { LRUCache } from 'lru-cache';

const MAX_CHARS = 40 * 2 ** 20;
const KEEP_MS = { result: 60_000, failure: 4000 };

/** Has all who ask the same thing at about the same time share one piece of work, and its failure too. */
export class Recent<T> {
  readonly #running = new Map<string, Promise<T>>();
  readonly #ended = new LRUCache<string, Promise<T>>({ max: 1000, maxSize: MAX_CHARS, ttl: KEEP_MS.result });

  constructor(readonly sizeOf: (result: T) => number) {}

  get(key: string, work: () => Promise<T>): Promise<T> {
    const known = this.#running.get(key) ?? this.#ended.get(key);
    if (known) return known;
    const result = work();
    const keep = (ttl: number, size = 0): void => {
      this.#running.delete(key);
      this.#ended.set(key, result, { ttl, size: size + 1 });
    };
    this.#running.set(key, result);
    result.then(
      (value) => keep(KEEP_MS.result, this.sizeOf(value)),
      () => keep(KEEP_MS.failure),
    );
    return result;
  }
}
