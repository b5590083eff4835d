import type { ObjectKey } from '@umbra/api';
import { isOnlyForCharts } from '../charts/inputs.js';
import { isChart } from '../charts/records.js';
import { isConfiguration } from '../index/annotations.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { Head, type Snapshot } from './snapshot.js';

/**
 * The checks that alone need a template: itself if it is one, or those that it is a dependency of. Nothing, if a feed
 * needs it too.
 */
export function checksNeeding(snapshot: Snapshot, key: ObjectKey): ObjectKey[] | undefined {
  const checks: ObjectKey[] = [];
  const reached = new Set([key]);
  for (const used of reached) {
    const content = snapshot.content(used);
    if (content?.isCheck) checks.push(used);
    else if (content?.isFed) return undefined;
    else for (const user of snapshot.usersOf(used)) reached.add(user);
  }
  return checks.length > 0 ? checks : undefined;
}

/** Whether a source wants a template only for its checks or its charts' values, or the object is the run of a check. Status counts none of these. */
export function isForChecks(index: DeliveryIndex, sourceId: string, key: ObjectKey): boolean {
  const source = index.source(sourceId);
  if (index.ledgers.entries(sourceId).get(key)?.run) return true;
  if (source && isConfiguration(key) && isOnlyForCharts(new Head(index, source), key)) return true;
  if (!source || !index.selections.get(sourceId)?.checks.size) return false;
  return checksNeeding(new Head(index, source), key) !== undefined;
}

/** How many templates a source sends to every cluster. */
export function countObjects(index: DeliveryIndex, sourceId: string): number {
  const selection = index.selections.get(sourceId);
  if (!selection) return 0;
  const roots = [...selection.checks, ...[...selection.restarting].filter(isChart)];
  const candidates = roots.length > 0 ? selection.withDependencies(roots) : [];
  return selection.wanted.size - candidates.filter((key) => isForChecks(index, sourceId, key)).length;
}
