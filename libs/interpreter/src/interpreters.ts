import type { InterpreterSpec } from '@umbra/api';
import { groupKindOf, messageOf, valueAt, type Json, type KubeObject } from '@umbra/kube';
import { traitsOf } from './families/index.js';
import { HEALTHY, progressing, type Health, type Surroundings } from './health/health.js';
import { bundledHealth, unsettled } from './health/judge.js';
import { podDependencies } from './pod-spec.js';
import { valuesAt } from './read.js';
import { evaluateTest, linksOf } from './rules.js';
import type { Link } from './traits.js';

export type OnRuleError = (message: string) => void;

const withoutDot = (path: string): string => path.replace(/^\./, '');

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
    if (['PersistentVolume', 'PersistentVolumeClaim', 'Pod'].includes(groupKind)) return true;
    return this.specs.some(({ bound }) => bound?.rules?.some((rule) => groupKindOf(rule) === groupKind));
  }

  /** Whether an Interpreter has a rule for this object's health. */
  judges(live: KubeObject): boolean {
    return this.#of(live).some(({ healthy }) => healthy !== undefined);
  }

  /** An Interpreter's `healthy` decides if there is one, whatever the bundled rules say. */
  health(live: KubeObject, surroundings: Surroundings = {}): Health {
    const waiting = unsettled(live);
    if (waiting) return waiting;
    const bundled = bundledHealth(live, surroundings);
    const rules = this.#of(live).flatMap(({ healthy }) => healthy ?? []);
    if (rules.length === 0) return bundled;
    try {
      return rules.every((rule) => evaluateTest(rule, { object: live }))
        ? HEALTHY
        : progressing('Unhealthy', bundled.cause);
    } catch (error) {
      // Most often a status that the controller has yet to write.
      return progressing('HealthRuleFailed', bundled.cause ?? `its Interpreter's rule failed: ${messageOf(error)}`);
    }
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
    return this.#podSpecPaths(object).flatMap((path) => valuesAt(object, path));
  }

  /** Where an object has pod templates, other than in a list. */
  podTemplatePaths(object: KubeObject): string[][] {
    return this.#podSpecPaths(object)
      .map((path) => path.split('.'))
      .filter((steps) => steps.length > 1 && valueAt(object, steps) !== undefined)
      .map((steps) => steps.slice(0, -1));
  }

  #podSpecPaths(object: KubeObject): string[] {
    const added = this.#of(object).flatMap(({ podTemplatePaths = [] }) =>
      podTemplatePaths.map((path) => `${withoutDot(path)}.spec`),
    );
    return [...new Set([...(traitsOf(groupKindOf(object)).podSpecPaths ?? []), ...added])];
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

/** Why a live object is not healthy, in one bounded line, if its own status says. */
export function causeOf(interpreters: Interpreters, live: KubeObject): string | undefined {
  return interpreters.health(live).cause;
}

/** Whether a link by name or by test leads to `candidate`. Throws if its rule fails. */
export function leadsTo(link: Exclude<Link, { by: 'owner' }>, candidate: KubeObject): boolean {
  if (link.by === 'test') return link.test(candidate);
  return link.names.includes(candidate.metadata.name) && (link.confirm?.(candidate) ?? true);
}
