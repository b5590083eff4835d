import type { CacheChange, Cached } from '../record.js';
import type { Named, SharedNames } from '../strategy.js';

// How lists and watches treat records that can want the same name.

/** The record that had a name just before a change, and the one that had it just after. */
export type Handover = { before: Cached | undefined; after: Cached | undefined };

/** Who has each name: now at first, and further back in time with each change that is undone. */
class Holders {
  readonly #undone = new Map<string, Map<string, Cached | undefined>>();

  constructor(readonly names: SharedNames) {}

  undo({ key, previous }: CacheChange): void {
    const name = this.names.nameOf(key);
    this.#undone.set(name, (this.#undone.get(name) ?? new Map<string, Cached | undefined>()).set(key, previous));
  }

  /** Nothing if no record wants the name, or several do. */
  of(name: string): Cached | undefined {
    let holder: Cached | undefined;
    for (const record of this.#claimants(name)) {
      if (!this.names.isVisible(record)) continue;
      if (holder) return undefined;
      holder = record;
    }
    return holder;
  }

  *#claimants(name: string): Generator<Cached> {
    const undone = this.#undone.get(name);
    for (const record of this.names.claimants(name)) if (!undone?.has(record.key)) yield record;
    for (const record of undone?.values() ?? []) if (record) yield record;
  }
}

/** Marks the records that had their names before `changes`, which must be the latest. Use it before any `await`. */
export function namingBefore(names: SharedNames, changes: readonly CacheChange[]): (record: Cached) => Named {
  const holders = new Holders(names);
  for (const change of changes.toReversed()) holders.undo(change);
  const holderKeys = new Map<string, string | undefined>();
  return (record) => {
    const name = names.nameOf(record.key);
    if (!holderKeys.has(name)) holderKeys.set(name, holders.of(name)?.key);
    return holderKeys.get(name) === record.key ? { ...record, hasName: true } : record;
  };
}

/** What each of `changes`, which must be the latest, did to the name that it is about. */
export function handoversIn(names: SharedNames, changes: readonly CacheChange[]): Map<CacheChange, Handover> {
  const holders = new Holders(names);
  return new Map(
    changes.toReversed().map((change) => {
      const name = names.nameOf(change.key);
      const after = holders.of(name);
      holders.undo(change);
      return [change, { before: holders.of(name), after }];
    }),
  );
}

/**
 * A change, as the changes that a watcher sees. A record that gains or loses its name is deleted under one name and
 * added under the other, and a name is given up before it is taken. Only the last has the change's own revision, so a
 * watcher that is cut off among them resumes from before them all.
 */
export function withRenames(
  { stored }: SharedNames,
  collection: string,
  change: CacheChange,
  { before, after }: Handover,
): CacheChange[] {
  const mark = (record: Cached | undefined, holder: Cached | undefined): Named | undefined =>
    record && record.key === holder?.key ? { ...record, hasName: true } : record;
  const own =
    change.collection === stored
      ? change
      : { ...change, previous: mark(change.previous, before), current: mark(change.current, after) };
  if (before?.key === after?.key) return [own];

  const bystanders = [before, after].flatMap((record) =>
    record && record.key !== change.key && record.key.startsWith(`${collection}/`)
      ? { ...change, collection, key: record.key, previous: mark(record, before), current: mark(record, after) }
      : [],
  );
  const moves = [...bystanders, own];
  const parts = [
    ...moves.flatMap((move) => (move.previous ? { ...move, current: undefined } : [])),
    ...moves.flatMap((move) => (move.current ? { ...move, previous: undefined } : [])),
  ];
  return parts.map((part, at) => {
    const revision = at === parts.length - 1 ? change.revision : change.revision - 1;
    const isOwnRevision = part.current?.revision === revision;
    return { ...part, revision, current: isOwnRevision ? part.current : part.current && { ...part.current, revision } };
  });
}
