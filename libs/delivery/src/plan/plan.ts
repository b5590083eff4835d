import type { ObjectKey } from '@umbra/api';
import type { Cached, ObjectRecord } from '@umbra/apiserver';
import { nextEntry } from '../ledger/next-entry.js';
import { nextLedger } from '../ledger/next-ledger.js';
import { place } from '../ledger/place.js';
import { Model } from '../index/indexer.js';
import { entryKey, ledgerKey, type Records } from '../schema.js';

/** The store as it would be after some writes, none of which is made. */
class Overlay implements Records {
  readonly #written = new Map<string, Cached>();

  constructor(readonly base: Records) {}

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

  write(model: Model, key: string, value: unknown): void {
    const previous = this.get(key);
    const current = { key, value, revision: -1 - this.#written.size };
    this.#written.set(key, current);
    model.absorb({ key, collection: key.slice(0, key.indexOf('/')), revision: current.revision, previous, current });
  }
}

/** Makes the writes on a copy of the model, lets the leader's own rules follow, and gives what they touch. */
export function simulate(
  live: Model,
  writes: readonly { key: string; record: ObjectRecord }[],
): { model: Model; touched: Map<string, Set<ObjectKey>> } {
  const overlay = new Overlay(live.records);
  const model = new Model(overlay, live.kinds);
  model.selections.settle();
  const touched = new Map<string, Set<ObjectKey>>();
  const senders = new Set<string>();
  const orders = (keys: readonly ObjectKey[], uids: readonly string[]): void => {
    for (const uid of uids)
      touched.set(
        uid,
        keys.reduce((set, key) => set.add(key), touched.get(uid) ?? new Set<ObjectKey>()),
      );
  };
  model.listen({ orders, wishes: (senderId) => void senders.add(senderId) }, new AbortController().signal);
  for (const { key, record } of writes) overlay.write(model, key, record);
  model.selections.settle();
  const now = Date.now();
  for (const sender of [...senders].flatMap((id) => model.sender(id) ?? [])) {
    const placement = place(model, sender, now);
    const { ledger } = nextLedger(model, sender, placement, now);
    for (const key of new Set([
      ...model.ledgers.entries(sender.id).keys(),
      ...(model.selections.get(sender.id)?.wanted.keys() ?? []),
    ])) {
      const entry = nextEntry(model, sender, key, placement, now);
      if (entry && entry !== model.ledgers.entries(sender.id).get(key))
        overlay.write(model, entryKey(sender.id, key), entry);
    }
    overlay.write(model, ledgerKey(sender.id), ledger);
  }
  return { model, touched };
}
