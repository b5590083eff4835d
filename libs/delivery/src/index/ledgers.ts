import type { ObjectKey } from '@umbra/api';
import { ENTRIES, LEDGERS, parseEntryKey, type Ledger, type LedgerEntry, type StoreView } from '../schema.js';
import { editable, tableOver, type Table } from './layered-map.js';
import { MultiMap } from './multimap.js';

const NO_ENTRIES: ReadonlyMap<ObjectKey, LedgerEntry> = new Map();

/** The stored ledgers, indexed by object and by cluster. */
export class Ledgers {
  readonly #ledgers: Table<string, Ledger>;
  readonly #boundClusters: Table<string, readonly string[]>;
  readonly #entries: Table<string, Map<ObjectKey, LedgerEntry>>;
  readonly #byObject: MultiMap<ObjectKey, string>;
  readonly #byCluster: MultiMap<string, string>;
  readonly #removing: MultiMap<string, ObjectKey>;

  constructor(records: StoreView, base?: Ledgers) {
    this.#ledgers = tableOver(base && base.#ledgers);
    this.#boundClusters = tableOver(base && base.#boundClusters);
    this.#entries = tableOver(base && base.#entries);
    this.#byObject = new MultiMap(base && base.#byObject);
    this.#byCluster = new MultiMap(base && base.#byCluster);
    this.#removing = new MultiMap(base && base.#removing);
    if (base) return;
    for (const { key, value } of records.list<Ledger>(LEDGERS)) this.setLedger(key.slice(LEDGERS.length + 1), value);
    for (const { key: stored, value } of records.list<LedgerEntry>(ENTRIES)) {
      const { sourceId, key } = parseEntryKey(stored);
      this.setEntry(sourceId, key, value);
    }
  }

  ids(): Set<string> {
    return new Set([...this.#ledgers.keys(), ...this.#entries.keys()]);
  }

  get(sourceId: string): Ledger | undefined {
    return this.#ledgers.get(sourceId);
  }

  clusters(sourceId: string): readonly string[] {
    return this.#boundClusters.get(sourceId) ?? [];
  }

  entries(sourceId: string): ReadonlyMap<ObjectKey, LedgerEntry> {
    return this.#entries.get(sourceId) ?? NO_ENTRIES;
  }

  /** The keys of the entries that are marked for removal. */
  removing(sourceId: string): ReadonlySet<ObjectKey> {
    return this.#removing.get(sourceId);
  }

  /** The sources that have an entry for an object. */
  holding(key: ObjectKey): ReadonlySet<string> {
    return this.#byObject.get(key);
  }

  /** The sources that have a cluster binding for a cluster. */
  boundTo(clusterUid: string): ReadonlySet<string> {
    return this.#byCluster.get(clusterUid);
  }

  /** The sources whose ledgers say that an object may be in a cluster. */
  covering(key: ObjectKey, clusterUid: string): string[] {
    const [holding, boundTo] = [this.holding(key), this.boundTo(clusterUid)];
    const [few, many] = holding.size < boundTo.size ? [holding, boundTo] : [boundTo, holding];
    return [...few].filter((sourceId) => many.has(sourceId));
  }

  keysFor(clusterUid: string): Set<ObjectKey> {
    return new Set([...this.boundTo(clusterUid)].flatMap((sourceId) => [...this.entries(sourceId).keys()]));
  }

  setLedger(sourceId: string, ledger: Ledger | undefined): void {
    for (const uid of this.clusters(sourceId)) if (!ledger?.seats[uid]) this.#byCluster.delete(uid, sourceId);
    if (ledger) this.#ledgers.set(sourceId, ledger);
    else this.#ledgers.delete(sourceId);
    if (ledger) this.#boundClusters.set(sourceId, Object.keys(ledger.seats));
    else this.#boundClusters.delete(sourceId);
    for (const uid of this.clusters(sourceId)) this.#byCluster.add(uid, sourceId);
  }

  setEntry(sourceId: string, key: ObjectKey, entry: LedgerEntry | undefined): void {
    const entries = editable(this.#entries, sourceId, (found) => new Map(found)) ?? new Map<ObjectKey, LedgerEntry>();
    if (entry) entries.set(key, entry);
    else entries.delete(key);
    if (entries.size > 0) this.#entries.set(sourceId, entries);
    else this.#entries.delete(sourceId);
    this.#byObject[entry ? 'add' : 'delete'](key, sourceId);
    this.#removing[entry?.removeAt === undefined ? 'delete' : 'add'](sourceId, key);
  }
}
