import type { ObjectKey } from '@umbra/api';
import { MultiMap } from './multimap.js';
import { ENTRIES, LEDGERS, parseEntryKey, type Entry, type Ledger, type Records } from '../schema.js';

const NO_ENTRIES: ReadonlyMap<ObjectKey, Entry> = new Map();

/** The stored ledgers, indexed by object and by cluster. */
export class Ledgers {
  readonly #ledgers = new Map<string, Ledger>();
  readonly #seated = new Map<string, readonly string[]>();
  readonly #entries = new Map<string, Map<ObjectKey, Entry>>();
  readonly #byObject = new MultiMap<ObjectKey, string>();
  readonly #byCluster = new MultiMap<string, string>();
  readonly #removing = new MultiMap<string, ObjectKey>();

  constructor(records: Records) {
    for (const { key, value } of records.list<Ledger>(LEDGERS)) this.setLedger(key.slice(LEDGERS.length + 1), value);
    for (const { key: stored, value } of records.list<Entry>(ENTRIES)) {
      const { senderId, key } = parseEntryKey(stored);
      this.setEntry(senderId, key, value);
    }
  }

  ids(): Set<string> {
    return new Set([...this.#ledgers.keys(), ...this.#entries.keys()]);
  }

  get(senderId: string): Ledger | undefined {
    return this.#ledgers.get(senderId);
  }

  clusters(senderId: string): readonly string[] {
    return this.#seated.get(senderId) ?? [];
  }

  entries(senderId: string): ReadonlyMap<ObjectKey, Entry> {
    return this.#entries.get(senderId) ?? NO_ENTRIES;
  }

  /** The keys of the entries that are marked for removal. */
  removing(senderId: string): ReadonlySet<ObjectKey> {
    return this.#removing.get(senderId);
  }

  /** The senders that have an entry for an object. */
  holding(key: ObjectKey): ReadonlySet<string> {
    return this.#byObject.get(key);
  }

  /** The senders that have a seat for a cluster. */
  seating(clusterUid: string): ReadonlySet<string> {
    return this.#byCluster.get(clusterUid);
  }

  /** The senders whose ledgers say that an object may be in a cluster. */
  covering(key: ObjectKey, clusterUid: string): string[] {
    const [holding, seating] = [this.holding(key), this.seating(clusterUid)];
    const [few, many] = holding.size < seating.size ? [holding, seating] : [seating, holding];
    return [...few].filter((senderId) => many.has(senderId));
  }

  keysFor(clusterUid: string): Set<ObjectKey> {
    return new Set([...this.seating(clusterUid)].flatMap((senderId) => [...this.entries(senderId).keys()]));
  }

  setLedger(senderId: string, ledger: Ledger | undefined): void {
    for (const uid of this.clusters(senderId)) if (!ledger?.seats[uid]) this.#byCluster.delete(uid, senderId);
    if (ledger) this.#ledgers.set(senderId, ledger);
    else this.#ledgers.delete(senderId);
    if (ledger) this.#seated.set(senderId, Object.keys(ledger.seats));
    else this.#seated.delete(senderId);
    for (const uid of this.clusters(senderId)) this.#byCluster.add(uid, senderId);
  }

  setEntry(senderId: string, key: ObjectKey, entry: Entry | undefined): void {
    const entries = this.#entries.get(senderId) ?? new Map<ObjectKey, Entry>();
    if (entry) entries.set(key, entry);
    else entries.delete(key);
    if (entries.size > 0) this.#entries.set(senderId, entries);
    else this.#entries.delete(senderId);
    this.#byObject[entry ? 'add' : 'delete'](key, senderId);
    this.#removing[entry?.removeAt === undefined ? 'delete' : 'add'](senderId, key);
  }
}
