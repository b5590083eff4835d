import {
  groupKindOf,
  isJsonObject,
  jsonEqual,
  objectOrEmpty,
  valueAt,
  withValueAt,
  type Json,
  type JsonObject,
  type KubeObject,
} from '@umbra/kube';
import { traitsOf } from './families/index.js';
import { everywhere, failureAmong } from './fleet-terms.js';
import { valuesAt } from './read.js';
import type { Aggregate, Target } from './traits.js';

export type Reflected = { path: string[]; value: Json };

function reflectedPaths(live: KubeObject): string[][] {
  return (traitsOf(groupKindOf(live)).reflected ?? []).flatMap((path) => {
    const [parent, last = ''] = [path.slice(0, -1), path.at(-1)];
    if (!last.endsWith('/')) return [path];
    return Object.keys(objectOrEmpty(valueAt(live, parent)))
      .filter((key) => key.startsWith(last))
      .map((key) => [...parent, key]);
  });
}

export function isReflected(groupKind: string, path: readonly string[]): boolean {
  const fits = (step: string, at: number): boolean =>
    step.endsWith('/') ? path[at]?.startsWith(step) === true : path[at] === step;
  return (traitsOf(groupKind).reflected ?? []).some((pattern) => pattern.length === path.length && pattern.every(fits));
}

/** The little of a live object that aggregation reads. Clusters that are in the same state give the same. */
export function sampleOf(live: KubeObject): KubeObject {
  const { apiVersion, kind, metadata } = live;
  const sampled = (traitsOf(groupKindOf(live)).sampled ?? []).map((path) => path.split('.'));
  const bare: KubeObject = { apiVersion, kind, metadata: { name: metadata.name }, status: comparable(live) };
  return [...sampled, ...reflectedPaths(live)].reduce(
    (sample, path) => withValueAt(sample, path, valueAt(live, path)),
    bare,
  );
}

/** The fields that clusters filled in, and on which all agree. */
export function reflect(template: KubeObject, targets: readonly Target[]): Reflected[] {
  const first = targets[0]?.live;
  if (!first) return [];
  const representative = traitsOf(groupKindOf(template)).representative?.(template, targets) ?? [];
  return reflectedPaths(first).flatMap((path) => {
    const value = valueAt(first, path);
    if (value === undefined || valueAt(template, path) !== undefined) return [];
    const shown =
      representative.some((other) => jsonEqual(other, path)) ||
      targets.every(({ live }) => jsonEqual(valueAt(live, path), value));
    return shown ? [{ path, value }] : [];
  });
}

/** A status without the parts that differ between clusters that are in the same state. */
function comparable(live: KubeObject | undefined): JsonObject {
  const { observedGeneration, ...status } = objectOrEmpty(live?.status);
  if (!Array.isArray(status.conditions)) return status;
  const conditions = status.conditions.filter(isJsonObject).map((condition) => {
    const { lastTransitionTime, lastUpdateTime, lastProbeTime, lastHeartbeatTime, observedGeneration, ...rest } =
      condition;
    return rest;
  });
  return { ...status, conditions };
}

/** With no rule for a kind, its status shows while all clusters agree. Otherwise only whether it is ready, or has failed, does. */
function agreement(targets: readonly Target[]): Aggregate {
  const status = comparable(targets[0]?.live);
  const agreed =
    targets.length > 0 && targets.every(({ live, current }) => current && jsonEqual(comparable(live), status));
  if (agreed) return { status };
  const ready = everywhere('Ready', 'Healthy', targets, ({ health }) => health.state === 'Healthy');
  const failure = failureAmong(targets);
  return { status: { conditions: failure ? [ready, { type: 'Stalled', status: 'True', ...failure }] : [ready] } };
}

/** Gives each condition the time of its last change of status. */
export function withTransitionTimes(status: JsonObject, previous: JsonObject | undefined, now: string): JsonObject {
  if (!Array.isArray(status.conditions)) return status;
  const before = valuesAt(previous, 'conditions.*').filter(isJsonObject);
  const conditions = status.conditions.filter(isJsonObject).map((condition) => {
    const same = before.find(({ type, status: was }) => type === condition.type && was === condition.status);
    return { ...condition, lastTransitionTime: same?.lastTransitionTime ?? now };
  });
  return { ...status, conditions };
}

/** A template's status over all its targets. `observedGeneration` advances only once every one has seen this version. */
export function aggregateStatus(
  template: KubeObject,
  reported: readonly Target[],
  previous: JsonObject | undefined,
): JsonObject {
  // A sample has no generations, so only its health can tell that a condition is about an older one.
  const targets = reported.map((target) => (target.health.stale ? { ...target, current: false } : target));
  const traits = traitsOf(groupKindOf(template));
  const { status, unobserved } = traits.aggregate?.(template, targets) ?? agreement(targets);
  if (traits.aggregate && !traits.observesGeneration) return status;
  const generation = template.metadata.generation ?? 1;
  if (targets.length > 0 && !unobserved && targets.every(({ current }) => current))
    return { ...status, observedGeneration: generation };
  // A cluster that is added later takes the generation back: it has not observed it, and a waiting tool must know.
  const before = typeof previous?.observedGeneration === 'number' ? previous.observedGeneration : 0;
  return { ...status, observedGeneration: Math.min(before, generation - 1) };
}

export function fleetTotals(
  groupKind: string,
  targets: readonly Pick<Target, 'live' | 'count'>[],
): Record<string, number> {
  const totals: Record<string, number> = {};
  const traits = traitsOf(groupKind);
  for (const { live, count } of targets) {
    for (const [field, value] of Object.entries((live && traits.totals?.(live)) ?? {}))
      totals[field] = (totals[field] ?? 0) + count * value;
  }
  return totals;
}
