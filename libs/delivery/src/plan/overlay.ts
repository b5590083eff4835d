import type { CacheChange, Cached } from '@umbra/apiserver';
import type { StoreView } from '../schema.js';

/** The store as it would be after some writes, none of which is made. */
export class Overlay implements StoreView {
  readonly #written = new Map<string, Cached>();

  constructor(readonly base: StoreView) {}

  get<T>(key: string): Cached<T> | undefined {
    return (this.#written.get(key) as Cached<T> | undefined) ?? this.base.get<T>(key);
  }

  list<T>(collection: string): Cached<T>[] {
    const own = [...this.#written.values()].filter(({ key }) => key.startsWith(`${collection}/`)) as Cached<T>[];
    return [...[...this.base.list<T>(collection)].filter(({ key }) => !this.#written.has(key)), ...own];
  }

  collections(): Iterable<string> {
    return this.base.collections();
  }

  write(key: string, value: unknown): CacheChange {
    const previous = this.get(key);
    const current = { key, value, revision: -1 - this.#written.size };
    this.#written.set(key, current);
    return { key, collection: key.slice(0, key.indexOf('/')), revision: current.revision, previous, current };
  }
}
