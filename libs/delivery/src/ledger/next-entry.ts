import { ANNOTATION, type ObjectKey } from '@umbra/api';
import { jsonEqual } from '@umbra/kube';
import { Standing } from '../status/object-status.js';
import type { Model } from '../index/indexer.js';
import type { Sender } from '../index/source.js';
import type { Entry } from '../schema.js';
import type { Placement } from './place.js';

function isConfirmed(model: Model, sender: Sender, key: ObjectKey): boolean {
  return model.ledgers.clusters(sender.id).every((uid) => {
    const cluster = model.clusters.get(uid);
    return !cluster || new Standing(model, key, cluster).isReleasedBy(sender.id);
  });
}

/** What a ledger should say about one object: nothing, once every cluster has confirmed its removal. */
export function nextEntry(
  model: Model,
  sender: Sender,
  key: ObjectKey,
  placement: Placement | undefined,
  now: number,
): Entry | undefined {
  const entry = model.ledgers.entries(sender.id).get(key);
  const wanted = model.selections.get(sender.id)?.wanted;
  const template = wanted?.has(key) ? model.templates.get(key) : undefined;
  if (sender.deleting && model.ledgers.clusters(sender.id).length === 0) return undefined;
  if (sender.deleting && !(entry && template)) return entry;
  if (!template) {
    if (entry?.removeAt === undefined) return entry && { ...entry, removeAt: now };
    return isConfirmed(model, sender, key) ? undefined : entry;
  }
  const policy = template.object.metadata.annotations?.[ANNOTATION.onRemove];
  const divided = placement?.divisions.get(key);
  const total = model.interpreters.replicas(template.object) ?? 0;
  const next: Entry = {
    apiVersion: template.object.apiVersion,
    since: entry && entry.removeAt === undefined ? entry.since : now,
    via: wanted?.get(key),
    onRemove: policy === 'Delete' || policy === 'Keep' ? { policy, writer: template.writer } : undefined,
    division: divided && { total, shares: Object.fromEntries(divided.shares), unplaced: divided.unplaced },
  };
  return jsonEqual(next, entry) ? entry : next;
}
