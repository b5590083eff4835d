import { editable, tableOver, type Table } from './layered-map.js';

const EMPTY: ReadonlySet<never> = new Set();

const copySet = <V>(set: Set<V>): Set<V> => new Set(set);

/** A set of values for each key, which keeps no empty set. */
export class MultiMap<K, V> {
  readonly #sets: Table<K, Set<V>>;

  /** With `base`, it is a layer over that, which it never changes. */
  constructor(base?: MultiMap<K, V>) {
    this.#sets = tableOver(base && base.#sets);
  }

  get(key: K): ReadonlySet<V> {
    return this.#sets.get(key) ?? EMPTY;
  }

  keys(): IterableIterator<K> {
    return this.#sets.keys();
  }

  add(key: K, value: V): void {
    const set = editable(this.#sets, key, copySet);
    if (set) set.add(value);
    else this.#sets.set(key, new Set([value]));
  }

  delete(key: K, value: V): void {
    const set = editable(this.#sets, key, copySet);
    if (set?.delete(value) && set.size === 0) this.#sets.delete(key);
  }
}
