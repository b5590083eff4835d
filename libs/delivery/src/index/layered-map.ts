/** What the index asks of a Map. No value is undefined. */
export interface Table<K, V> {
  readonly size: number;
  get(key: K): V | undefined;
  has(key: K): boolean;
  set(key: K, value: V): unknown;
  delete(key: K): boolean;
  keys(): IterableIterator<K>;
  values(): IterableIterator<V>;
}

/** Keeps its own writes, and reads all else from another table as that stands. It costs nothing to make. */
class LayeredMap<K, V> implements Table<K, V> {
  readonly #base: Table<K, V>;
  /** A key with no value has been deleted. */
  readonly #own = new Map<K, V | undefined>();

  constructor(base: Table<K, V>) {
    this.#base = base;
  }

  get size(): number {
    let { size } = this.#base;
    for (const [key, value] of this.#own) size += Number(value !== undefined) - Number(this.#base.has(key));
    return size;
  }

  get(key: K): V | undefined {
    return this.#own.has(key) ? this.#own.get(key) : this.#base.get(key);
  }

  has(key: K): boolean {
    return this.get(key) !== undefined;
  }

  owns(key: K): boolean {
    return this.#own.has(key);
  }

  set(key: K, value: V): void {
    this.#own.set(key, value);
  }

  delete(key: K): boolean {
    const had = this.has(key);
    this.#own.set(key, undefined);
    return had;
  }

  *keys(): IterableIterator<K> {
    for (const key of this.#base.keys()) if (this.has(key)) yield key;
    for (const [key, value] of this.#own) if (value !== undefined && !this.#base.has(key)) yield key;
  }

  *values(): IterableIterator<V> {
    for (const key of this.keys()) yield this.get(key) as V;
  }
}

/** A layer over `base` or, with none, an empty Map. */
export const tableOver = <K, V>(base: Table<K, V> | undefined): Table<K, V> =>
  base ? new LayeredMap(base) : new Map<K, V>();

/** Whether the value is that of the table underneath, and so must not be changed in place. */
export const isInherited = <K, V>(table: Table<K, V>, key: K): boolean =>
  table instanceof LayeredMap && !table.owns(key);

/** The value, for changing in place. One that is inherited is copied first. */
export function editable<K, V>(table: Table<K, V>, key: K, copy: (value: V) => V): V | undefined {
  let value = table.get(key);
  if (value !== undefined && isInherited(table, key)) table.set(key, (value = copy(value)));
  return value;
}
