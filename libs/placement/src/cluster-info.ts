import type { Taint } from '@umbra/api';
import type { Labels } from '@umbra/kube';

/** A cluster, as far as placement and overrides care. */
export type ClusterInfo = { uid: string; name: string; id: string; namespace: string; labels: Labels; taints: Taint[] };

export const byName = (a: { name: string }, b: { name: string }): number =>
  a.name < b.name ? -1 : a.name > b.name ? 1 : 0;
