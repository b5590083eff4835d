import { listSome } from '@umbra/api';
import type { Column, Condition, Json, JsonObject, KubeObject } from '@umbra/kube';
import { numberAt, textAt } from './read.js';
import type { Target } from './traits.js';

export const countClusters = (targets: readonly Pick<Target, 'count'>[]): number =>
  sum(targets.map(({ count }) => count));

/** The first names of these targets' clusters, and how many more there are. */
export function listClusters(targets: readonly Pick<Target, 'count' | 'clusters'>[]): string {
  return listSome(targets.flatMap(({ clusters }) => clusters).sort(), undefined, countClusters(targets));
}

export function allHealthy(targets: readonly Target[]): boolean {
  return targets.length > 0 && targets.every(({ health }) => health.state === 'Healthy');
}

/**
 * The slowest cluster's progress, as a count out of `total`. It is `total` only when every cluster has all it should.
 * `progress` gives what one cluster has, and what it should have.
 */
export function slowest(
  total: number,
  targets: readonly Target[],
  progress: (live: KubeObject, target: Target) => [number, number],
): number {
  let least = targets.length === 0 ? 0 : total;
  for (const target of targets) {
    const [has, wants] = target.live ? progress(target.live, target) : [0, 1];
    if (has < wants) least = Math.min(least, Math.floor((total * has) / wants));
  }
  return Math.max(0, least);
}

/** A counter of each target's status, with 0 for a silent one. */
export function counters(targets: readonly Target[], field: string): number[] {
  return targets.map(({ live }) => numberAt(live, `status.${field}`));
}

/** A counter, added up over all clusters. */
export function counterSum(targets: readonly Target[], field: string): number {
  return sum(targets.map(({ live, count }) => count * numberAt(live, `status.${field}`)));
}

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
export const most = (values: readonly number[]): number => values.reduce((a, b) => Math.max(a, b), 0);
export const least = (values: readonly number[]): number => values.reduce((a, b) => Math.min(a, b), values[0] ?? 0);

/** The times that clusters have in a status field, earliest first. */
export function times(targets: readonly Target[], field: string): string[] {
  return targets.flatMap(({ live }) => textAt(live, `status.${field}`) ?? []).sort();
}

/** True if `test` holds of every target, and there is one. Otherwise it names those that it waits for. */
export function everywhere(
  type: string,
  reason: string,
  targets: readonly Target[],
  test: (target: Target) => boolean,
): Condition {
  if (targets.length === 0)
    return { type, status: 'False', reason: 'NoClusters', message: 'No Subscription sends it to a cluster.' };
  const waiting = targets.filter((target) => !test(target));
  if (waiting.length === 0) return { type, status: 'True', reason };
  return { type, status: 'False', reason: 'WaitingForClusters', message: `Waiting for ${listClusters(waiting)}.` };
}

export function failureAmong(targets: readonly Target[]): { reason: string; message: string } | undefined {
  const failures = targets.filter(({ current, health }) => current && health.state === 'Failed');
  const reason = failures[0]?.health.reason;
  return reason ? { reason, message: `Failed in ${listClusters(failures)}.` } : undefined;
}

export function column(
  name: string,
  description: string,
  cell: (object: KubeObject, summary: JsonObject | undefined) => Json | undefined,
): Column {
  return { name, type: 'string', description, cell };
}

export const wide = (narrow: Column): Column => ({ ...narrow, priority: 1 });

export function textColumn(name: string, path: string, absent = ''): Column {
  return column(name, `The value of ${path}.`, (object) => textAt(object, path) ?? absent);
}

/** A template shows its fleet total. One cluster's object has no summary, and shows its own counter. */
export function total(object: KubeObject, summary: JsonObject | undefined, field: string): number {
  return numberAt(summary?.totals ?? object.status, field);
}

export function totalColumn(name: string, field: string): Column {
  return {
    ...column(name, `The sum of status.${field} over all clusters.`, (object, summary) =>
      total(object, summary, field),
    ),
    type: 'integer',
  };
}

export function statusTotals(live: KubeObject, fields: readonly string[]): Record<string, number> {
  const totals: Record<string, number> = {};
  for (const field of fields) totals[field] = numberAt(live.status, field);
  return totals;
}
