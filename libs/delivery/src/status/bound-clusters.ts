import { byName } from '@umbra/placement';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Source } from '../index/source.js';
import { activeClusters } from '../index/targets.js';
import type { ClusterBinding, Ledger } from '../schema.js';

/** The clusters of a ledger, as a Subscription's status lists them. */
export type BoundClusters = {
  /** The UIDs of those that it sends to, and the same as `<namespace>/<name>`, in the order of the second. */
  uids: string[];
  bindings: string[];
  /** The names of those that are on their way out. */
  departing: { name: string; state: NonNullable<ClusterBinding['state']> }[];
};

const known = new WeakMap<Ledger, BoundClusters & { basis: string }>();

/** It is worked out again only when the ledger or a Cluster has changed, and not for each report. */
export function boundClusters(index: DeliveryIndex, source: Source, ledger: Ledger): BoundClusters {
  const basis = `${index.clusters.version} ${source.deleting}`;
  const before = known.get(ledger);
  if (before?.basis === basis) return before;
  const active = activeClusters(index, source.id)
    .map(({ uid, namespace, name }) => ({ uid, name: `${namespace}/${name}` }))
    .sort(byName);
  const departing = Object.entries(ledger.seats).flatMap(([uid, { state }]) => {
    const name = state && index.clusters.get(uid)?.name;
    return state && name ? { name, state } : [];
  });
  const bound = {
    basis,
    uids: active.map(({ uid }) => uid),
    bindings: active.map(({ name }) => name),
    departing: departing.sort(byName),
  };
  known.set(ledger, bound);
  return bound;
}
