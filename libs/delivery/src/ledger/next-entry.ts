import type { ObjectKey } from '@umbra/api';
import { jsonEqual } from '@umbra/kube';
import { releasesWith } from '../charts/outcome.js';
import { removalPolicyOf, type Source, type Template } from '../index/source.js';
import { lastRemovalPolicy } from '../orders/unwanted.js';
import { Head } from '../revisions/snapshot.js';
import type { LedgerEntry } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus } from '../status/object-status.js';
import { earlierDivisions, type Placed } from './earlier-divisions.js';

/** Whether every cluster has confirmed that the source may forget an object. */
export function isConfirmed(state: DeliveryState, source: Source, key: ObjectKey): boolean {
  const { index } = state;
  return index.ledgers.clusters(source.id).every((uid) => {
    const cluster = index.clusters.get(uid);
    // From here on, the entry of a rendered object answers for one that a HelmChart has taken over.
    if (releasesWith(index, key, uid).some(({ chart }) => index.ledgers.entries(source.id).has(chart))) return true;
    return !cluster || new ObjectStatus(state, key, cluster).isReleasedBy(source.id);
  });
}

/** The entry of an object that the head does not want. It stays, or returns, while a cluster's Revision has the object. */
function unwantedEntry(
  state: DeliveryState,
  source: Source,
  key: ObjectKey,
  placed: Placed | undefined,
): LedgerEntry | undefined {
  const { index, now } = state;
  const history = index.histories.of(source.id);
  const pinned = placed?.pins.map((pin) => history.templateAt(key, pin)).find(Boolean);
  const removal = history.at(key);
  const stored = index.ledgers.entries(source.id).get(key);
  const entry: LedgerEntry | undefined =
    (stored?.isRendered ? undefined : stored) ??
    (pinned && {
      apiVersion: pinned.object.apiVersion,
      since: removal?.type === 'removal' ? removal.since : now,
      via: pinned.via,
      onRemove: removalPolicyOf(pinned),
    });
  if (!entry || (entry.removeAt !== undefined && !pinned && isConfirmed(state, source, key))) return undefined;
  const next = { ...entry, removeAt: entry.removeAt ?? now, onRemove: lastRemovalPolicy(index, key, entry) };
  if (!placed || !pinned) return next;
  const earlier = earlierDivisions(state, source, { key, division: undefined }, placed);
  return { ...next, division: undefined, earlierDivisions: earlier };
}

function wantedEntry(
  state: DeliveryState,
  source: Source,
  template: Template,
  placed: Placed | undefined,
): LedgerEntry {
  const { index, now } = state;
  const { key, object } = template;
  const entry = index.ledgers.entries(source.id).get(key);
  const divided = placed?.divisions.get(key);
  const total = index.interpreters.replicas(object) ?? 0;
  const division = divided && { total, shares: Object.fromEntries(divided.shares), unplaced: divided.unplaced };
  return {
    apiVersion: object.apiVersion,
    since: entry && entry.removeAt === undefined ? entry.since : now,
    via: index.selections.get(source.id)?.wanted.get(key),
    onRemove: removalPolicyOf(template),
    division,
    earlierDivisions: placed && earlierDivisions(state, source, { key, division }, placed),
  };
}

/** The entry of an object that one of the source's HelmCharts has in some cluster. */
function renderedEntry({ index, now }: DeliveryState, source: Source, key: ObjectKey): LedgerEntry | undefined {
  const entries = index.ledgers.entries(source.id);
  const chart = [...index.releases.chartsOf(key)].find((found) => entries.has(found));
  const { apiVersion } = (chart === undefined ? undefined : index.releases.keysOf(chart).get(key)) ?? {};
  return apiVersion === undefined ? undefined : { apiVersion, since: entries.get(key)?.since ?? now, isRendered: true };
}

/** What a ledger should say about one object: nothing, once every cluster has confirmed its removal. */
export function nextEntry(
  state: DeliveryState,
  source: Source,
  key: ObjectKey,
  placed: Placed | undefined,
): LedgerEntry | undefined {
  const { index } = state;
  const entry = index.ledgers.entries(source.id).get(key);
  const template = new Head(index, source).content(key)?.template;
  if (source.deleting && index.ledgers.clusters(source.id).length === 0) return undefined;
  const rendered = renderedEntry(state, source, key);
  if (entry?.run) return entry;
  // A source that is being deleted takes in nothing new, but for the hooks that its charts run on removal.
  if (source.deleting && !(entry && template)) return entry ?? rendered;
  const next =
    (template ? wantedEntry(state, source, template, placed) : unwantedEntry(state, source, key, placed)) ?? rendered;
  return jsonEqual(next, entry) ? entry : next;
}
