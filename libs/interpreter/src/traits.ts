import type { Column, Condition, JsonObject, KubeObject } from '@umbra/kube';
import type { ClusterWritten } from './exported/cluster-written.js';
import type { Health, Surroundings } from './health/health.js';
import type { StatusRules } from './health/status-rules.js';

/** The way from one object to related ones of one kind, in its own namespace if that kind has them. */
export type Link = { apiVersion: string; kind: string } & (
  | { by: 'name'; names: string[]; confirm?(candidate: KubeObject): boolean }
  /** `test` may throw. `basis` differs whenever its answers may. */
  | { by: 'test'; basis: string; test(candidate: KubeObject): boolean }
  | { by: 'owner' }
);

export function named(apiVersion: string, kind: string, names: string[]): Link[] {
  return names.length === 0 ? [] : [{ apiVersion, kind, by: 'name', names: [...new Set(names)].sort() }];
}

/** The clusters that should have a template, and say the same of it. Targets come in the order of their first names. */
export type Target = {
  count: number;
  /** The first few, in order of name. */
  clusters: readonly string[];
  /** What aggregation needs of the object as the cluster last reported it. */
  live: KubeObject | undefined;
  /** Whether that is the latest version, and its controller has seen it. */
  current: boolean;
  /** Never healthy unless it is current. */
  health: Health;
};

export type Aggregate = {
  /** `observedGeneration` is added for the kinds that have it. */
  status: JsonObject & { conditions?: Condition[] };
  /** Keeps `observedGeneration` back, when no counter can show that work remains. */
  unobserved?: boolean;
};

/** What Umbra knows of one kind, built in or from a well-known project. */
export type Traits = {
  /** Lower stages are applied first. The default is that of a workload. */
  stage?: number;
  /** It holds data, and so stays in a cluster that should no longer have it. */
  holdsData?: boolean;
  /** One that a cluster already has is used as it is. */
  shared?: boolean;
  replicasPath?: string;
  podSpecPaths?: string[];
  dependencies?(object: KubeObject): Link[];
  bound?(live: KubeObject): Link[];
  /** Its status has an `observedGeneration` that its controller keeps. */
  observesGeneration?: boolean;
  health?(live: KubeObject, surroundings: Surroundings): Health;
  /** Its health as data, for a kind that needs no `health`. */
  statusRules?: StatusRules;
  /** Fields outside the status that `aggregate` and `totals` read. */
  sampled?: string[];
  /** Called with no targets too. Absent: the status shows while all clusters agree. */
  aggregate?(template: KubeObject, targets: readonly Target[]): Aggregate;
  /** Counters that add up over the fleet. */
  totals?(live: KubeObject): Record<string, number>;
  /** Fields that clusters fill in. A last step that ends in a slash is every key with that prefix. */
  reflected?: string[][];
  /** Reflected fields that clients wait for, but that no two clusters share. They show the first cluster's value. */
  representative?(template: KubeObject, targets: readonly Target[]): string[][];
  /** For a kind that runs once: whether it has, and whether its cluster will then delete it. */
  runsOnce?: { finished(live: KubeObject): boolean; expires(object: KubeObject): boolean };
  /** What the hub leaves out of a manifest that was exported from a cluster. */
  clusterWritten?: ClusterWritten;
  columns?: Column[];
};

export const STAGE = { foundation: 0, dependency: 1, binding: 2, workload: 3 } as const;
