import type { InterpreterSpec } from '@umbra/api';
import { groupKindOf, messageOf, valueAt, type Json, type KubeObject } from '@umbra/kube';
import { traitsOf } from './families/index.js';
import { podDependencies } from './pod-spec.js';
import { conditionOf, valuesAt } from './read.js';
import { evaluateTest, linksOf } from './rules.js';
import { HEALTHY, progressing, type Health, type Link } from './traits.js';

export type OnRuleError = (message: string) => void;

const withoutDot = (path: string): string => path.replace(/^\./, '');

/** Whether a live object's controller has seen its latest spec, as far as its status tells. */
export function isObserved(live: KubeObject): boolean {
  const observed = valueAt(live, ['status', 'observedGeneration']);
  if (typeof observed !== 'number') return !traitsOf(groupKindOf(live)).observesGeneration;
  return observed >= (live.metadata.generation ?? 0);
}

/** The built-in knowledge of kinds, with what a set of Interpreters adds. Where two set one field, the first wins. */
export class Interpreters {
  readonly #byKind = new Map<string, InterpreterSpec[]>();

  constructor(readonly specs: readonly InterpreterSpec[]) {
    for (const spec of specs) {
      const groupKind = groupKindOf(spec.target);
      this.#byKind.set(groupKind, [...(this.#byKind.get(groupKind) ?? []), spec]);
    }
  }

  dependencies(object: KubeObject, onError: OnRuleError): Link[] {
    const builtIn = (): Link[] => [
      ...podDependencies(this.podSpecs(object)),
      ...(traitsOf(groupKindOf(object)).dependencies?.(object) ?? []),
    ];
    return this.#links(object, 'dependencies', builtIn, onError);
  }

  bound(live: KubeObject, onError: OnRuleError): Link[] {
    return this.#links(live, 'bound', () => traitsOf(groupKindOf(live)).bound?.(live) ?? [], onError);
  }

  /** Whether any rule may bind objects of this kind. */
  mayBind(groupKind: string): boolean {
    if (groupKind === 'PersistentVolume' || groupKind === 'PersistentVolumeClaim') return true;
    return this.specs.some(({ bound }) => bound?.rules?.some((rule) => groupKindOf(rule) === groupKind));
  }

  health(live: KubeObject): Health {
    // A finished Job is last seen as its TTL deletes it, and that is how it stays.
    if (live.metadata.deletionTimestamp && !traitsOf(groupKindOf(live)).runsOnce?.finished(live))
      return progressing('Terminating');
    if (!isObserved(live)) return progressing('NotObserved');
    const rules = this.#of(live).flatMap(({ healthy }) => healthy ?? []);
    try {
      if (rules.length > 0)
        return rules.every((rule) => evaluateTest(rule, { object: live })) ? HEALTHY : progressing('Unhealthy');
    } catch {
      // Most often a status that the controller has yet to write.
      return progressing('HealthRuleFailed');
    }
    const builtIn = traitsOf(groupKindOf(live)).health?.(live);
    return builtIn ?? ((conditionOf(live, 'Ready')?.status ?? 'True') === 'True' ? HEALTHY : progressing('NotReady'));
  }

  replicasPath(object: KubeObject): string[] | undefined {
    const path =
      this.#of(object).find(({ replicasPath }) => replicasPath)?.replicasPath ??
      traitsOf(groupKindOf(object)).replicasPath;
    return path === undefined ? undefined : withoutDot(path).split('.');
  }

  /** How many replicas a workload asks for, or nothing if it is no workload. */
  replicas(object: KubeObject): number | undefined {
    const path = this.replicasPath(object);
    const replicas = path && (valueAt(object, path) ?? 1);
    return typeof replicas === 'number' && Number.isSafeInteger(replicas) && replicas >= 0 ? replicas : undefined;
  }

  podSpecs(object: KubeObject): Json[] {
    const added = this.#of(object).flatMap(({ podTemplatePaths = [] }) =>
      podTemplatePaths.map((path) => `${withoutDot(path)}.spec`),
    );
    return [...new Set([...(traitsOf(groupKindOf(object)).podSpecPaths ?? []), ...added])].flatMap((path) =>
      valuesAt(object, path),
    );
  }

  #of(object: KubeObject): InterpreterSpec[] {
    return this.#byKind.get(groupKindOf(object)) ?? [];
  }

  #links(object: KubeObject, part: 'dependencies' | 'bound', builtIn: () => Link[], onError: OnRuleError): Link[] {
    const parts = this.#of(object).flatMap((spec) => spec[part] ?? []);
    const links = parts.some(({ policy }) => policy === 'Replace') ? [] : builtIn();
    for (const rule of parts.flatMap(({ rules = [] }) => rules)) {
      try {
        links.push(...linksOf(rule, object));
      } catch (error) {
        onError(`the rule for ${rule.kind} failed: ${messageOf(error)}`);
      }
    }
    return links;
  }
}

/** Whether a link by name or by test leads to `candidate`. Throws if its rule fails. */
export function leadsTo(link: Exclude<Link, { by: 'owner' }>, candidate: KubeObject): boolean {
  if (link.by === 'test') return link.test(candidate);
  return link.names.includes(candidate.metadata.name) && (link.confirm?.(candidate) ?? true);
}
