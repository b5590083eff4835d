import { ANNOTATION, type ObjectKey } from '@umbra/api';
import { jsonEqual } from '@umbra/kube';
import type { Source } from '../index/source.js';
import type { LedgerEntry } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus } from '../status/object-status.js';
import type { Placement } from './place.js';

function isConfirmed(state: DeliveryState, source: Source, key: ObjectKey): boolean {
  const { index } = state;
  return index.ledgers.clusters(source.id).every((uid) => {
    const cluster = index.clusters.get(uid);
    return !cluster || new ObjectStatus(state, key, cluster).isReleasedBy(source.id);
  });
}

/** What a ledger should say about one object: nothing, once every cluster has confirmed its removal. */
export function nextEntry(
  state: DeliveryState,
  source: Source,
  key: ObjectKey,
  placement: Placement | undefined,
): LedgerEntry | undefined {
  const { index, now } = state;
  const entry = index.ledgers.entries(source.id).get(key);
  const wanted = index.selections.get(source.id)?.wanted;
  const template = wanted?.has(key) ? index.templates.get(key) : undefined;
  if (source.deleting && index.ledgers.clusters(source.id).length === 0) return undefined;
  if (source.deleting && !(entry && template)) return entry;
  if (!template) {
    if (entry?.removeAt === undefined) return entry && { ...entry, removeAt: now };
    return isConfirmed(state, source, key) ? undefined : entry;
  }
  const policy = template.object.metadata.annotations?.[ANNOTATION.onRemove];
  const divided = placement?.divisions.get(key);
  const total = index.interpreters.replicas(template.object) ?? 0;
  const next: LedgerEntry = {
    apiVersion: template.object.apiVersion,
    since: entry && entry.removeAt === undefined ? entry.since : now,
    via: wanted?.get(key),
    onRemove: policy === 'Delete' || policy === 'Keep' ? { policy, writer: template.writer } : undefined,
    division: divided && { total, shares: Object.fromEntries(divided.shares), unplaced: divided.unplaced },
  };
  return jsonEqual(next, entry) ? entry : next;
}
