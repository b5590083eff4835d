import type { Wave } from '@umbra/api';
import { matchesLabelSelector } from '@umbra/kube';
import { byName, type ClusterInfo } from './cluster-info.js';

/** Puts each cluster in the first wave that takes it, and the rest in a last one. Empty waves are left out. */
export function orderWaves(waves: readonly Wave[], clusters: readonly ClusterInfo[]): ClusterInfo[][] {
  let rest = clusters.toSorted(byName);
  const ordered = waves.map(({ count, percent, clusterSelector = {} }) => {
    const size = count ?? (percent === undefined ? Infinity : Math.ceil((clusters.length * percent) / 100));
    const wave = new Set(rest.filter(({ labels }) => matchesLabelSelector(clusterSelector, labels)).slice(0, size));
    rest = rest.filter((cluster) => !wave.has(cluster));
    return [...wave];
  });
  return [...ordered, rest].filter((wave) => wave.length > 0);
}
