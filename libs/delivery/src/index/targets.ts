import type { ObjectKey } from '@umbra/api';
import { byName } from '@umbra/placement';
import { isForChecks } from '../revisions/checks.js';
import type { IndexedCluster } from './clusters.js';
import type { DeliveryIndex } from './delivery-index.js';

/** The clusters that a source sends to now. */
export function activeClusters(index: DeliveryIndex, sourceId: string): IndexedCluster[] {
  if (index.source(sourceId)?.deleting !== false) return [];
  return Object.entries(index.ledgers.get(sourceId)?.seats ?? {}).flatMap(([uid, { state }]) =>
    state ? [] : (index.clusters.get(uid) ?? []),
  );
}

/** Every cluster that should have a template, in order of name. */
export function targetClusters(index: DeliveryIndex, key: ObjectKey): IndexedCluster[] {
  const clusters = new Set(
    index.selections
      .wanting(key)
      .flatMap((sourceId) => (isForChecks(index, sourceId, key) ? [] : activeClusters(index, sourceId))),
  );
  return [...clusters].sort(byName);
}

/** Whether a source sends to a cluster now. */
export function isActiveIn(index: DeliveryIndex, sourceId: string, clusterUid: string): boolean {
  const binding = index.ledgers.get(sourceId)?.seats[clusterUid];
  return binding !== undefined && !binding.state && index.source(sourceId)?.deleting === false;
}
