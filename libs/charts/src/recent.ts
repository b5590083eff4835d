import { LRUCache } from 'lru-cache';

const KEEP_MS = { result: 60_000, failure: 4000 };

/** Has all who ask the same thing at about the same time share one piece of work, and its failure too. */
export class Recent<T> {
  readonly #running = new Map<string, Promise<T>>();
  readonly #ended: LRUCache<string, Promise<T>>;

  constructor(max: number) {
    this.#ended = new LRUCache({ max, ttl: KEEP_MS.result });
  }

  get(key: string, work: () => Promise<T>): Promise<T> {
    const known = this.#running.get(key) ?? this.#ended.get(key);
    if (known) return known;
    const result = work();
    const keepFor = (ttl: number) => (): void => {
      this.#running.delete(key);
      this.#ended.set(key, result, { ttl });
    };
    this.#running.set(key, result);
    result.then(keepFor(KEEP_MS.result), keepFor(KEEP_MS.failure));
    return result;
  }
}
