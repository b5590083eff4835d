import type { Cluster, Taint } from '@umbra/api';
import type { Labels } from '@umbra/kube';

/** A cluster, as far as placement and overrides care. */
export type ClusterInfo = {
  uid: string;
  name: string;
  id: string;
  namespace: string;
  labels: Labels;
  taints: Taint[];
  drain?: Cluster['spec']['drain'];
};

export const byName = (a: { name: string }, b: { name: string }): number =>
  a.name < b.name ? -1 : a.name > b.name ? 1 : 0;

const CORDON: Taint = { key: 'umbra.dev/unschedulable', effect: 'NoSchedule' };
/** It counts as added long ago, so that a toleration with a time limit does not hold a drain up. */
const DRAIN: Taint = { key: 'umbra.dev/drain', effect: 'NoExecute', timeAdded: new Date(0).toISOString() };

/** As with a node, a cordon and a drain are taints, which a Subscription can tolerate. */
export function taintsOf({ taints = [], unschedulable, drain }: Cluster['spec']): Taint[] {
  return [...(drain ? [DRAIN] : []), ...(unschedulable ? [CORDON] : []), ...taints];
}
