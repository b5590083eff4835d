import type { ObjectKey } from '@umbra/api';
import type { Cached, ObjectRecord } from '@umbra/apiserver';
import { nextEntry } from '../ledger/next-entry.js';
import { nextLedger } from '../ledger/next-ledger.js';
import { place } from '../ledger/place.js';
import { Model } from '../index/indexer.js';
import { entryKey, ledgerKey, type StoreView } from '../schema.js';

/** The store as it would be after some writes, none of which is made. */
class Overlay implements StoreView {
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

  write(index: Model, key: string, value: unknown): void {
    const previous = this.get(key);
    const current = { key, value, revision: -1 - this.#written.size };
    this.#written.set(key, current);
    index.absorb({ key, collection: key.slice(0, key.indexOf('/')), revision: current.revision, previous, current });
  }
}

/** Makes the writes on a copy of the index, lets the leader's own rules follow, and gives what they touch. */
export function simulate(
  live: Model,
  writes: readonly { key: string; record: ObjectRecord }[],
): { index: Model; touched: Map<string, Set<ObjectKey>> } {
  const overlay = new Overlay(live.stored);
  const index = new Model(overlay, live.kinds);
  index.selections.settle();
  const touched = new Map<string, Set<ObjectKey>>();
  const sources = new Set<string>();
  const orders = (keys: readonly ObjectKey[], uids: readonly string[]): void => {
    for (const uid of uids)
      touched.set(
        uid,
        keys.reduce((set, key) => set.add(key), touched.get(uid) ?? new Set<ObjectKey>()),
      );
  };
  index.listen({ orders, wishes: (sourceId) => void sources.add(sourceId) }, new AbortController().signal);
  for (const { key, record } of writes) overlay.write(index, key, record);
  index.selections.settle();
  const now = Date.now();
  for (const source of [...sources].flatMap((id) => index.source(id) ?? [])) {
    const placement = place(index, source, now);
    const { ledger } = nextLedger(index, source, placement, now);
    for (const key of new Set([
      ...index.ledgers.entries(source.id).keys(),
      ...(index.selections.get(source.id)?.wanted.keys() ?? []),
    ])) {
      const entry = nextEntry(index, source, key, placement, now);
      if (entry && entry !== index.ledgers.entries(source.id).get(key))
        overlay.write(index, entryKey(source.id, key), entry);
    }
    overlay.write(index, ledgerKey(source.id), ledger);
  }
  return { index, touched };
}
