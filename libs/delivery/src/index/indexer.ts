import {
  isHubOnly,
  objectKey,
  parseKey,
  type Cluster,
  type Delivery,
  type Grant,
  type Interpreter,
  type ObjectKey,
  type Subscription,
} from '@umbra/api';
import {
  collectionOf,
  OBJECTS,
  recordKey,
  type CacheChange,
  type Cached,
  type Kinds,
  type ObjectRecord,
} from '@umbra/apiserver';
import { holds, Interpreters } from '@umbra/interpreter';
import { atOnce, type Steps } from '@umbra/kube';
import { selects } from '@umbra/placement';
import { parseReleaseKey, RELEASES, RENDERS, type Release } from '../charts/records.js';
import { Releases } from '../charts/releases.js';
import { Draft } from '../revisions/draft.js';
import { Histories } from '../revisions/history.js';
import { parsePartId, parseRevisionKey, PARTS, REVISIONS } from '../revisions/parts.js';
import type { AccessSource, ReadRights, Rights } from '../rights.js';
import {
  CAPACITY,
  ENTRIES,
  isTemplateKind,
  KEPT,
  KIND,
  LEDGERS,
  OVERRIDE_KINDS,
  parseEntryKey,
  parseReportKey,
  REPORTS,
  type Ledger,
  type LedgerEntry,
  type StoreView,
} from '../schema.js';
import type { DeliveryState } from '../state.js';
import { ClusterMemos } from './cluster-memos.js';
import { Clusters, isPlacedAlike } from './clusters.js';
import type { DeliveryIndex, Invalidation } from './delivery-index.js';
import { dependenciesOf } from './depends-on.js';
import { editable, tableOver, type Table } from './layered-map.js';
import { clustersConcerned } from './ledger-difference.js';
import { Ledgers } from './ledgers.js';
import { MultiMap } from './multimap.js';
import { Overrides } from './overrides.js';
import { Readings } from './readings.js';
import { Selections } from './selections.js';
import { sourceOf, type Source } from './source.js';
import { Templates } from './templates.js';
import type { OverrideRecord } from './override-record.js';

/** Whether an author wrote, rather than a controller noting what it observed. */
function isAuthored({ previous, current }: CacheChange<ObjectRecord>): boolean {
  const authoredAt = (record: Cached<ObjectRecord> | undefined): number | undefined =>
    record && (record.value.authoredAt ?? record.revision);
  return authoredAt(previous) !== authoredAt(current);
}

/**
 * Keeps a `DeliveryIndex` in step with the store. Give `absorb` each change of a batch, and then call `settle`, which
 * finishes the index and says what the batch may have affected.
 */
export class Indexer<R extends Rights = Rights> {
  readonly #readRights: ReadRights<R>;
  readonly #clusters: Clusters;
  readonly #templates: Templates;
  readonly #ledgers: Ledgers;
  readonly #overrides: Overrides;
  readonly #selections: Selections;
  readonly #sources: Table<string, Source>;
  readonly #histories: Histories;
  readonly #releases: Releases;
  readonly #drafts: Table<string, Draft>;
  /** The sources that depend on each Subscription. */
  readonly #dependents: MultiMap<ObjectKey, string>;
  /** By the name of the Grant that each stems from. */
  readonly #access: Table<string, AccessSource>;
  readonly #clusterMemos = new ClusterMemos();
  readonly #memos = new Map<string, unknown>();
  readonly #index: Omit<DeliveryIndex, 'interpreters' | 'readings'> & {
    interpreters: Interpreters;
    readings: Readings;
  };
  readonly #isFork: boolean;
  #rights: R;
  /** The Grants that have been written in this batch, by name, as they were before it. */
  readonly #grantsChanged = new Map<string, Grant | undefined>();
  #invalidations: Invalidation[] = [];

  /** With `base`, it is a fork of that: see `DeliveryIndex.fork`. */
  constructor(stored: StoreView, kinds: Kinds, readRights: ReadRights<R>, now: number, base?: Indexer<R>) {
    this.#readRights = readRights;
    this.#isFork = base !== undefined;
    this.#sources = tableOver(base && base.#sources);
    this.#drafts = tableOver(base && base.#drafts);
    this.#dependents = new MultiMap(base && base.#dependents);
    this.#access = tableOver(base && base.#access);
    this.#clusters = new Clusters(base && base.#clusters);
    this.#selections = new Selections(base && base.#selections);
    this.#templates = new Templates(stored, base && base.#templates);
    this.#ledgers = new Ledgers(stored, base && base.#ledgers);
    this.#overrides = new Overrides(stored, this.#templates, base && base.#overrides);
    this.#histories = new Histories(stored, base && base.#histories);
    // A fork is given no release and no report, so it can share what is known of them.
    this.#releases = base ? base.#releases : new Releases(stored);
    const { interpreters, readings } = base ? base.#index : readInterpreters(stored);
    this.#index = {
      stored,
      kinds,
      clusters: this.#clusters,
      templates: this.#templates,
      ledgers: this.#ledgers,
      overrides: this.#overrides,
      selections: this.#selections,
      histories: this.#histories,
      releases: this.#releases,
      interpreters,
      readings,
      fork: (view, time) => new Indexer(view, kinds, readRights, time, this),
      source: (id) => this.#sources.get(id) ?? this.#rights.lapsedSource(id),
      sources: () => this.#sources.values(),
      unrecorded: (source) => this.#draftOf(source.id)?.unrecorded(this.#index, source) ?? new Set(),
      fingerprint: (source) => this.#draftOf(source.id)?.fingerprint(this.#index, source) ?? '',
      inCluster: this.#clusterMemos,
      memo: <T>(question: string, answer: () => T): T => {
        if (!this.#memos.has(question)) this.#memos.set(question, answer());
        return this.#memos.get(question) as T;
      },
    };
    if (base) {
      this.#rights = readRights(this.#index, now, { rights: base.#rights, changed: new Map() });
      return;
    }
    for (const record of stored.list<ObjectRecord<Cluster>>(collectionOf(KIND.cluster)))
      this.#clusters.set(record.value.object.metadata.name, record);
    this.#rights = readRights(this.#index, now);
    this.#accessChanged();
    for (const { value } of stored.list<ObjectRecord<Subscription>>(collectionOf(KIND.subscription)))
      this.#setSource(value.object.metadata.uid ?? '', sourceOf(value));
    this.settle(now);
  }

  get index(): DeliveryIndex {
    return this.#index;
  }

  /** A Grant that has expired by `now` counts for nothing, even if `settle` has not been called since. */
  state(now: number): DeliveryState<R> {
    const rights = now < this.#rights.validUntil ? this.#rights : this.#readRights(this.#index, now);
    return { index: this.#index, rights, now };
  }

  absorb(change: CacheChange): void {
    const { collection, key, current, previous } = change;
    if (collection.startsWith(REPORTS) || collection.startsWith(KEPT) || collection === CAPACITY) {
      this.#memos.clear();
      if (collection.startsWith(REPORTS)) this.#clusterMemos.forget([parseReportKey(key).clusterUid]);
      return previous && this.#index.readings.forget(previous);
    }
    if (collection === PARTS || collection === REVISIONS) return this.#historyChanged(change);
    if (collection === RELEASES) return this.#releaseChanged(key, current?.value as Release | undefined);
    for (const stored of collection === RENDERS ? [...this.#releases.incomplete] : [])
      this.#releaseChanged(stored, this.#index.stored.get<Release>(stored)?.value);
    if (collection === LEDGERS)
      return this.#ledgerChanged(key.slice(LEDGERS.length + 1), current?.value as Ledger | undefined);
    if (collection === ENTRIES)
      return this.#entryChanged(parseEntryKey(key), current?.value as LedgerEntry | undefined);
    if (!collection.startsWith(OBJECTS)) return;
    const groupKind = collection.slice(OBJECTS.length);
    if (groupKind === KIND.cluster) this.#clusterChanged(change as CacheChange<ObjectRecord<Cluster>>);
    else if (groupKind === KIND.delivery) this.#deliveryChanged(current?.value as ObjectRecord<Delivery> | undefined);
    else if (isAuthored(change as CacheChange<ObjectRecord>))
      this.#authored(groupKind, change as CacheChange<ObjectRecord>);
  }

  /** Time alone can change the rights, so call it also once their `validUntil` has passed. */
  settle(now: number): Invalidation[] {
    return atOnce(this.settleInSteps(now));
  }

  /** The index is unfit to read until the last step, so only a fork may be paused in between. */
  *settleInSteps(now: number): Steps<Invalidation[]> {
    const changed = new Map(this.#grantsChanged);
    this.#grantsChanged.clear();
    if (now >= this.#rights.validUntil) {
      const before = this.#rights.grantsInForce();
      this.#rights = this.#readRights(this.#index, now);
      const after = this.#rights.grantsInForce();
      this.#grantsAltered([...before, ...after].filter((grant) => before.has(grant) !== after.has(grant)));
      this.#accessChanged();
    } else if (changed.size > 0) {
      this.#rights = this.#readRights(this.#index, now, { rights: this.#rights, changed });
      this.#grantsAltered(
        [...changed].flatMap(([name, before]) => [before ?? [], this.#storedGrant(name) ?? []].flat()),
      );
      this.#accessChanged([...changed.keys()]);
    }
    for (const { sourceId, keys } of this.#selections.rebuildStale(this.#index)) {
      this.#objectsChanged(sourceId, keys);
      yield;
    }
    const invalidations = this.#invalidations;
    this.#invalidations = [];
    if (invalidations.length > 0) this.#memos.clear();
    return invalidations;
  }

  #draftOf(sourceId: string): Draft | undefined {
    return editable(this.#drafts, sourceId, (original) => new Draft(original));
  }

  #historyChanged({ collection, key, current }: CacheChange): void {
    this.#histories.set(key, current?.value);
    const { sourceId, number, id } = parseRevisionKey(key);
    const history = this.#histories.of(sourceId);
    // Parts count from when their header is written. Only a store that goes back in time changes them after that.
    const ids = collection === PARTS ? (number <= history.latest ? [id] : []) : history.writtenFor(number);
    const keys = [...new Set(Array.from(ids, (changed) => parsePartId(changed).key))];
    this.#draftOf(sourceId)?.mark(keys);
    // The ledger lists only the rejected Revisions that are still kept.
    if (collection === REVISIONS && !current && this.#ledgers.get(sourceId)?.rejected?.includes(number))
      this.#desiredChanged(sourceId);
    if (collection === PARTS || number < history.latest) return;
    this.#ordersChanged(sourceId, this.#selections.get(sourceId)?.withDependencies(keys) ?? keys);
    this.#desiredChanged(sourceId, keys);
  }

  #releaseChanged(stored: string, release: Release | undefined): void {
    const { chart, clusterUid } = parseReleaseKey(stored);
    const { touched, flipped } = this.#releases.set(stored, release);
    const feeding = this.#ledgers.holding(chart);
    for (const id of new Set([...feeding, ...touched.flatMap((key) => this.#ledgers.covering(key, clusterUid))]))
      this.#ordersChanged(id, touched, [clusterUid]);
    for (const id of flipped.length > 0 ? feeding : []) this.#desiredChanged(id, flipped);
  }

  #authored(groupKind: string, { key, previous, current }: CacheChange<ObjectRecord>): void {
    if (groupKind === KIND.grant) {
      const { name } = parseKey(key.slice(OBJECTS.length));
      if (!this.#grantsChanged.has(name)) this.#grantsChanged.set(name, previous?.value.object as Grant | undefined);
    } else if (groupKind === KIND.interpreter) {
      this.#interpretersChanged();
    } else if (groupKind === KIND.subscription) {
      const source = current && sourceOf(current.value as ObjectRecord<Subscription>);
      const formerId = previous?.value.object.metadata.uid;
      if (formerId && formerId !== source?.id) this.#setSource(formerId, undefined);
      if (source) this.#setSource(source.id, source);
    } else if (OVERRIDE_KINDS.includes(groupKind)) {
      this.#overridden(this.#overrides.set(key, current?.value as OverrideRecord | undefined));
    } else if (isTemplateKind(groupKind)) {
      const template = key.slice(OBJECTS.length);
      this.#templates.refresh(template);
      this.#overridden(this.#overrides.templateChanged(template));
      // A definition says whether a feed's kind is namespaced, and whether its objects are templates at all.
      if (
        groupKind === KIND.definition &&
        (!(previous && current) || isHubOnly(previous.value.object) !== isHubOnly(current.value.object))
      )
        this.#selections.invalidateAll();
      for (const { sourceId, keys } of this.#selections.templateChanged(template)) this.#objectsChanged(sourceId, keys);
      // A template that is no longer wanted can still be annotated Keep, or be deleted by someone with more rights.
      for (const sourceId of this.#ledgers.holding(template)) {
        if (this.#selections.get(sourceId)?.wanted.has(template)) continue;
        this.#ordersChanged(sourceId, [template]);
        this.#desiredChanged(sourceId, [template]);
      }
    }
  }

  #overridden(keys: readonly ObjectKey[]): void {
    for (const key of keys) for (const sourceId of this.#selections.wanting(key)) this.#objectsChanged(sourceId, [key]);
  }

  #interpretersChanged(): void {
    Object.assign(this.#index, readInterpreters(this.#index.stored));
    this.#selections.invalidateAll();
    for (const id of this.#sources.keys()) this.#everythingChanged(id);
    this.#invalidations.push({ type: 'interpreters' });
  }

  #storedGrant(name: string): Grant | undefined {
    return this.#index.stored.get<ObjectRecord<Grant>>(recordKey(KIND.grant, '', name))?.value.object;
  }

  /** These versions of Grants have come into force, or gone out of it. */
  #grantsAltered(grants: readonly Grant[]): void {
    // A fork is asked what would differ, also of what nobody has worked out yet.
    const ids = this.#isFork ? 'all' : this.#rights.sourcesRestingOn(grants);
    // Every Subscription has a draft, and no other source has.
    for (const id of ids === 'all' ? this.#drafts.keys() : ids) if (this.#drafts.get(id)) this.#everythingChanged(id);
  }

  /** The RBAC of the Grants with these names may have changed or, with none given, that of any. */
  #accessChanged(names?: readonly string[]): void {
    const current = this.#rights.accessSources(names);
    for (const name of names ?? new Set([...this.#access.keys(), ...current.keys()])) {
      const [before, after] = [this.#access.get(name), current.get(name)];
      if (after) this.#access.set(name, after);
      else this.#access.delete(name);
      this.#templates.replaceSynthetic(before?.templates ?? [], after?.templates ?? []);
      if (before && before.source.id !== after?.source.id) this.#setSource(before.source.id, undefined);
      if (after && this.#sources.get(after.source.id)?.changedAt !== after.source.changedAt)
        this.#setSource(after.source.id, after.source);
    }
  }

  #setSource(id: string, source: Source | undefined): void {
    const before = this.#sources.get(id);
    for (const key of before ? dependenciesOf(before.subscription) : []) this.#dependents.delete(key, id);
    for (const key of source ? dependenciesOf(source.subscription) : []) this.#dependents.add(key, id);
    if (source) this.#sources.set(id, source);
    else this.#sources.delete(id);
    if (!source) this.#rights.forget(id);
    if (source && !source.access) {
      const draft = this.#draftOf(id) ?? new Draft();
      this.#drafts.set(id, draft);
      draft.mark(Array.from(this.#histories.of(id).ids(), (part) => parsePartId(part).key));
      draft.mark(this.#ledgers.entries(id).keys());
      // A restore deletes a source and adds it again in one batch, and its selection then shows no change.
      draft.mark(this.#selections.get(id)?.wanted.keys() ?? []);
      this.#invalidations.push({ type: 'contents', sourceId: id });
    } else {
      this.#drafts.delete(id);
    }
    this.#selections.set(id, source?.subscription);
    this.#everythingChanged(id);
  }

  #clusterChanged({ key, current }: CacheChange<ObjectRecord<Cluster>>): void {
    const { before, after } = this.#clusters.set(parseKey(key.slice(OBJECTS.length)).name, current);
    if (after && before && after.downSince !== before.downSince)
      this.#invalidations.push({ type: 'reachability', clusterUid: after.uid });
    if (isPlacedAlike(before, after)) return;
    const uids = [before, after].flatMap((cluster) => cluster?.uid ?? []);
    const affected = new Set(uids.flatMap((uid) => [...this.#ledgers.boundTo(uid)]));
    for (const id of affected) this.#ordersChanged(id, [...this.#ledgers.entries(id).keys()], uids);
    for (const { id, subscription } of this.#sources.values()) {
      if ([before, after].some((cluster) => cluster && selects(subscription.spec, cluster))) affected.add(id);
    }
    for (const id of affected) this.#desiredChanged(id);
  }

  /** A Subscription that is Ready in a cluster lets those that depend on it go on there. */
  #deliveryChanged(record: ObjectRecord<Delivery> | undefined): void {
    if (!record) return;
    const { metadata, spec } = record.object;
    const dependents = this.#dependents.get(objectKey(KIND.subscription, metadata.namespace, spec.subscription));
    const uid = this.#clusters.find(spec.cluster)?.uid;
    if (dependents.size === 0 || uid === undefined || !holds(record.observed, 'Ready')) return;
    for (const id of dependents) this.#ordersChanged(id, [...this.#ledgers.entries(id).keys()], [uid]);
  }

  #ledgerChanged(sourceId: string, after: Ledger | undefined): void {
    const before = this.#ledgers.get(sourceId);
    this.#ledgers.setLedger(sourceId, after);
    const uids = clustersConcerned(before, after);
    this.#ordersChanged(sourceId, [...this.#ledgers.entries(sourceId).keys()], uids);
  }

  #entryChanged({ sourceId, key }: { sourceId: string; key: ObjectKey }, entry: LedgerEntry | undefined): void {
    this.#ledgers.setEntry(sourceId, key, entry);
    this.#draftOf(sourceId)?.mark([key]);
    const rendered = [...this.#releases.keysOf(key).keys()];
    this.#ordersChanged(sourceId, [key, ...rendered]);
    if (rendered.length > 0) this.#desiredChanged(sourceId, rendered);
    // A source that is leaving a HelmChart lets go of an object once another has an entry for it.
    for (const id of this.#releases.chartsOf(key).size > 0 ? this.#ledgers.holding(key) : [])
      if (id !== sourceId) this.#ordersChanged(id, [key]);
  }

  #everythingChanged(sourceId: string): void {
    this.#ordersChanged(sourceId, [...this.#ledgers.entries(sourceId).keys()]);
    this.#desiredChanged(sourceId);
  }

  /** These objects came into a source's selection, left it, or changed within it. */
  #objectsChanged(sourceId: string, keys: readonly ObjectKey[]): void {
    const entries = this.#ledgers.entries(sourceId);
    if (keys.length > 0) {
      // A dependency is held while what uses it is, and so is one that has been dropped.
      const dropped = [...this.#ledgers.removing(sourceId)].filter((key) => entries.get(key)?.via !== undefined);
      const affected = this.#selections.get(sourceId)?.withDependencies(keys) ?? keys;
      this.#ordersChanged(sourceId, [...affected.filter((key) => entries.has(key)), ...dropped]);
      this.#draftOf(sourceId)?.mark(keys);
      this.#invalidations.push({ type: 'contents', sourceId });
    }
    this.#desiredChanged(sourceId, keys);
  }

  #desiredChanged(sourceId: string, keys?: readonly ObjectKey[]): void {
    this.#invalidations.push({ type: 'desired', sourceId, keys });
  }

  #ordersChanged(sourceId: string, keys: readonly ObjectKey[], clusterUids = this.#ledgers.clusters(sourceId)): void {
    this.#clusterMemos.forget(clusterUids);
    this.#invalidations.push({ type: 'orders', sourceId, keys, clusterUids });
  }
}

/** Readings judge health by the Interpreters, so the two are replaced together. */
function readInterpreters(stored: StoreView): { interpreters: Interpreters; readings: Readings } {
  const records = [...stored.list<ObjectRecord<Interpreter>>(collectionOf(KIND.interpreter))];
  const specs = records.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ value }) => value.object.spec);
  const interpreters = new Interpreters(specs);
  return { interpreters, readings: new Readings(interpreters) };
}
