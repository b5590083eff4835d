import { Authorizer } from '@umbra/access';
import { parseKey, type Cluster, type Grant, type Interpreter, type ObjectKey, type Subscription } from '@umbra/api';
import { collectionOf, OBJECTS, type CacheChange, type Cached, type Kinds, type ObjectRecord } from '@umbra/apiserver';
import { Interpreters } from '@umbra/interpreter';
import { jsonEqual, type KubeObject } from '@umbra/kube';
import { selects } from '@umbra/placement';
import {
  ENTRIES,
  isTemplateKind,
  KIND,
  LEDGERS,
  parseEntryKey,
  REPORTS,
  type LedgerEntry,
  type Ledger,
  type StoreView,
} from '../schema.js';
import { Clusters, isPlacedAlike } from './clusters.js';
import { accessSources, lapsedAccessSource } from '../../../access/src/grant-rbac.js';
import { Ledgers } from './ledgers.js';
import { Overrides, type OverrideRecord } from './overrides.js';
import { Readings } from './readings.js';
import { Selections } from './selections.js';
import { sourceOf, type Source } from './source.js';
import { Templates } from './templates.js';

/** Listeners are called in the middle of a change, so they may only note what to look at later. */
export interface ModelListener {
  /** The orders for these objects in these clusters may differ now. */
  orders?(keys: readonly ObjectKey[], clusterUids: readonly string[], sourceId: string): void;
  /** What a source wants may differ now: for these objects or, without them, in every way. */
  wishes?(sourceId: string, keys?: readonly ObjectKey[]): void;
  /** A cluster became reachable or unreachable. */
  reachability?(clusterUid: string): void;
  interpreters?(): void;
}

/** Whether an author wrote, rather than a controller noting what it observed. */
function isAuthored({ previous, current }: CacheChange<ObjectRecord>): boolean {
  const authoredAt = (record: Cached<ObjectRecord> | undefined): number | undefined =>
    record && (record.value.authoredAt ?? record.revision);
  return authoredAt(previous) !== authoredAt(current);
}

/** Every input of delivery, indexed and kept current. It decides nothing and writes nothing. */
export class Model {
  readonly clusters = new Clusters();
  readonly templates: Templates;
  readonly ledgers: Ledgers;
  readonly overrides: Overrides;
  readonly selections = new Selections({
    catalogue: () => this,
    onChange: (sourceId, keys) => this.#wishesChanged(sourceId, keys),
  });
  interpreters = new Interpreters([]);
  readings = new Readings(this.interpreters);
  #authorizer = new Authorizer([], 0);
  readonly #sources = new Map<string, Source>();
  readonly #listeners = new Set<ModelListener>();

  constructor(
    readonly stored: StoreView,
    readonly kinds: Kinds,
  ) {
    this.templates = new Templates(stored);
    this.ledgers = new Ledgers(stored);
    this.overrides = new Overrides(stored);
    for (const record of this.#objects<Cluster>(KIND.cluster))
      this.clusters.set(record.value.object.metadata.name, record);
    this.#loadInterpreters();
    this.#loadGrants();
    for (const { value } of this.#objects<Subscription>(KIND.subscription))
      this.#setSource(value.object.metadata.uid ?? '', sourceOf(value));
  }

  get authorizer(): Authorizer {
    return this.#authorizer;
  }

  source(id: string): Source | undefined {
    return this.#sources.get(id) ?? lapsedAccessSource(id);
  }

  sources(): IterableIterator<Source> {
    return this.#sources.values();
  }

  listen(listener: ModelListener, signal: AbortSignal): void {
    this.#listeners.add(listener);
    signal.addEventListener('abort', () => this.#listeners.delete(listener));
  }

  /** To be called every so often, and before any decision on access. */
  expireGrants(): void {
    if (Date.now() >= this.#authorizer.validUntil) this.#loadGrants();
  }

  absorb(change: CacheChange): void {
    const { collection, key, current, previous } = change;
    if (collection.startsWith(REPORTS)) return previous && this.readings.forget(previous);
    if (collection === LEDGERS)
      return this.#ledgerChanged(key.slice(LEDGERS.length + 1), current?.value as Ledger | undefined);
    if (collection === ENTRIES)
      return this.#entryChanged(parseEntryKey(key), current?.value as LedgerEntry | undefined);
    if (!collection.startsWith(OBJECTS)) return;
    const groupKind = collection.slice(OBJECTS.length);
    if (groupKind === KIND.cluster) this.#clusterChanged(change as CacheChange<ObjectRecord<Cluster>>);
    else if (isAuthored(change as CacheChange<ObjectRecord>))
      this.#authored(groupKind, change as CacheChange<ObjectRecord>);
  }

  #objects<T extends KubeObject>(groupKind: string): Cached<ObjectRecord<T>>[] {
    return [...this.stored.list<ObjectRecord<T>>(collectionOf(groupKind))];
  }

  #authored(groupKind: string, { key, previous, current }: CacheChange<ObjectRecord>): void {
    if (groupKind === KIND.grant) {
      this.#loadGrants();
    } else if (groupKind === KIND.interpreter) {
      this.#loadInterpreters();
    } else if (groupKind === KIND.subscription) {
      const source = current && sourceOf(current.value as ObjectRecord<Subscription>);
      const formerId = previous?.value.object.metadata.uid;
      if (formerId && formerId !== source?.id) this.#setSource(formerId, undefined);
      if (source) this.#setSource(source.id, source);
    } else if (groupKind === KIND.localization || groupKind === KIND.globalization) {
      for (const affected of this.overrides.set(key, current?.value as OverrideRecord | undefined)) {
        for (const sourceId of this.ledgers.holding(affected)) this.#wishesChanged(sourceId, [affected]);
      }
    } else if (isTemplateKind(groupKind)) {
      this.templates.refresh(key.slice(OBJECTS.length));
      // Whether a feed's kind is namespaced is known only once it is defined.
      if (groupKind === KIND.definition && !(previous && current)) this.selections.invalidateAll();
      this.selections.templateChanged(key.slice(OBJECTS.length));
    }
  }

  #loadInterpreters(): void {
    const sorted = this.#objects<Interpreter>(KIND.interpreter).sort((a, b) => (a.key < b.key ? -1 : 1));
    this.interpreters = new Interpreters(sorted.map(({ value }) => value.object.spec));
    this.readings = new Readings(this.interpreters);
    this.selections.invalidateAll();
    for (const { id } of this.#sources.values()) this.#everythingChanged(id);
    for (const listener of this.#listeners) listener.interpreters?.();
  }

  #loadGrants(): void {
    this.#authorizer = new Authorizer(
      this.#objects<Grant>(KIND.grant).map(({ value }) => value.object),
      Date.now(),
    );
    const current = new Map(accessSources(this.#authorizer.grants).map((access) => [access.source.id, access]));
    this.templates.setSynthetic([...current.values()].flatMap(({ templates }) => templates));
    for (const { id, access } of this.#sources.values()) {
      if (!access) this.#everythingChanged(id);
      else if (!current.has(id)) this.#setSource(id, undefined);
    }
    for (const [id, { source }] of current)
      if (this.#sources.get(id)?.changedAt !== source.changedAt) this.#setSource(id, source);
  }

  #setSource(id: string, source: Source | undefined): void {
    if (source) this.#sources.set(id, source);
    else this.#sources.delete(id);
    this.selections.set(id, source?.subscription);
    this.#everythingChanged(id);
  }

  #clusterChanged({ key, current }: CacheChange<ObjectRecord<Cluster>>): void {
    const { before, after } = this.clusters.set(parseKey(key.slice(OBJECTS.length)).name, current);
    if (after && before && after.downSince !== before.downSince)
      for (const listener of this.#listeners) listener.reachability?.(after.uid);
    if (isPlacedAlike(before, after)) return;
    const uids = [before, after].flatMap((cluster) => cluster?.uid ?? []);
    const affected = new Set(uids.flatMap((uid) => [...this.ledgers.boundTo(uid)]));
    for (const id of affected) this.#ordersChanged(id, [...this.ledgers.entries(id).keys()], uids);
    for (const { id, subscription } of this.#sources.values()) {
      if ([before, after].some((cluster) => cluster && selects(subscription.spec, cluster))) affected.add(id);
    }
    for (const id of affected) for (const listener of this.#listeners) listener.wishes?.(id);
  }

  #ledgerChanged(sourceId: string, after: Ledger | undefined): void {
    const before = this.ledgers.get(sourceId);
    this.ledgers.setLedger(sourceId, after);
    const everywhere = before?.basis !== after?.basis || !jsonEqual(before?.rollout, after?.rollout);
    const uids = Object.keys({ ...before?.seats, ...after?.seats }).filter(
      (uid) => everywhere || !jsonEqual(before?.seats[uid], after?.seats[uid]),
    );
    this.#ordersChanged(sourceId, [...this.ledgers.entries(sourceId).keys()], uids);
  }

  #entryChanged({ sourceId, key }: { sourceId: string; key: ObjectKey }, entry: LedgerEntry | undefined): void {
    this.ledgers.setEntry(sourceId, key, entry);
    this.#ordersChanged(sourceId, [key]);
  }

  #everythingChanged(sourceId: string): void {
    this.#ordersChanged(sourceId, [...this.ledgers.entries(sourceId).keys()]);
    for (const listener of this.#listeners) listener.wishes?.(sourceId);
  }

  #wishesChanged(sourceId: string, keys: readonly ObjectKey[]): void {
    const entries = this.ledgers.entries(sourceId);
    if (keys.length > 0 && this.#sources.get(sourceId)?.subscription.spec.rollout) {
      // Any change starts a new rollout, which holds every object in the later waves.
      this.#ordersChanged(sourceId, [...entries.keys()]);
    } else if (keys.length > 0) {
      const waiting = [...this.ledgers.removing(sourceId)].filter((key) => entries.get(key)?.via !== undefined);
      this.#ordersChanged(sourceId, [...keys.filter((key) => entries.has(key)), ...waiting]);
    }
    for (const listener of this.#listeners) listener.wishes?.(sourceId, keys);
  }

  #ordersChanged(sourceId: string, keys: readonly ObjectKey[], clusterUids = this.ledgers.clusters(sourceId)): void {
    for (const listener of this.#listeners) listener.orders?.(keys, clusterUids, sourceId);
  }
}
