import type { ClusterInfo } from '@umbra/placement';
import type { Source } from '../index/source.js';
import type { Ledger } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus } from '../status/object-status.js';
import type { Placement } from './place.js';

/** What the next ledger of a source is worked out from. */
export type Step = DeliveryState & { source: Source; placement: Placement; previous: Ledger | undefined };

/** Whether the clusters are connected, and have all of the source's head in good health. */
export function isReadyIn(step: Step, clusters: readonly ClusterInfo[]): boolean {
  const { index, source } = step;
  const keys = [...(index.selections.get(source.id)?.wanted.keys() ?? [])];
  return clusters.every(
    (cluster) =>
      index.clusters.get(cluster.uid)?.downSince === undefined &&
      keys.every((key) => !new ObjectStatus(step, key, cluster).problemFor(source.id)),
  );
}
