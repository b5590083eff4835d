import type { Wave } from '@umbra/api';
import { matchesLabelSelector } from '@umbra/kube';
import { byName, type ClusterInfo } from './cluster-info.js';

/** The name of the wave of the clusters that no other takes. */
export const LAST_WAVE = 'rest';

export type NamedWave = Wave & { name: string };
export type FilledWave<C extends ClusterInfo = ClusterInfo> = NamedWave & { clusters: C[] };

/** The waves of a spec and the one after them, each with a name. */
export function nameWaves(waves: readonly Wave[]): NamedWave[] {
  return [...waves.map((wave, at) => ({ ...wave, name: wave.name ?? String(at + 1) })), { name: LAST_WAVE }];
}

/** Puts each cluster in the first wave that takes it. A wave may come out empty. */
export function orderWaves<C extends ClusterInfo>(waves: readonly Wave[], clusters: readonly C[]): FilledWave<C>[] {
  let rest = clusters.toSorted(byName);
  return nameWaves(waves).map((wave) => {
    const { count, percent, clusterSelector = {} } = wave;
    const size = count ?? (percent === undefined ? Infinity : Math.ceil((clusters.length * percent) / 100));
    const taken = new Set(rest.filter(({ labels }) => matchesLabelSelector(clusterSelector, labels)).slice(0, size));
    rest = rest.filter((cluster) => !taken.has(cluster));
    return { ...wave, clusters: [...taken] };
  });
}

/** How many of `total` clusters a number or a share such as `25%` is, with any fraction. NaN if it is neither. */
export function partOf(amount: number | string, total: number): number {
  if (typeof amount === 'number') return amount >= 0 ? amount : NaN;
  return /^(100|\d{1,2})%$/.test(amount) ? (total * parseInt(amount)) / 100 : NaN;
}
