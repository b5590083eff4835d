import { digestOf, type InterpreterRule, type InterpreterSpec } from '@umbra/api';
import { invalidValue, messageOf, type KubeObject, type StatusCause } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import { compileCel, type Program, type Variables } from './cel.js';
import { named, type Link } from './traits.js';

const programs = new LRUCache<string, Program>({
  max: 1000,
  memoMethod: (source) => compileCel(source, ['object', 'candidate']),
});

export function evaluateTest(source: string, variables: Variables): boolean {
  const result = programs.memo(source)(variables);
  if (typeof result !== 'boolean') throw new Error('the rule must give true or false');
  return result;
}

/** What one rule of an Interpreter says about `object`. Throws if the rule fails on it. */
export function linksOf({ apiVersion, kind, names, where }: InterpreterRule, object: KubeObject): Link[] {
  if (where !== undefined) {
    const basis = digestOf(
      where + JSON.stringify({ ...object, metadata: { ...object.metadata, resourceVersion: '' } }),
    );
    return [{ apiVersion, kind, by: 'test', basis, test: (candidate) => evaluateTest(where, { object, candidate }) }];
  }
  if (names === undefined) return [{ apiVersion, kind, by: 'owner' }];
  const result = programs.memo(names)({ object });
  if (!Array.isArray(result) || !result.every((name) => typeof name === 'string'))
    throw new Error('the rule must give a list of strings');
  return named(
    apiVersion,
    kind,
    result.filter((name) => name !== '' && !name.includes('/')),
  );
}

function checkCel(source: string | undefined, field: string, names: (keyof Variables)[]): StatusCause[] {
  try {
    if (source !== undefined) compileCel(source, names);
    return [];
  } catch (error) {
    return [invalidValue(field, source, `does not compile: ${messageOf(error)}`)];
  }
}

function checkRule(rule: InterpreterRule, field: string, mayBeOwned: boolean): StatusCause[] {
  const ways = [rule.names !== undefined, rule.where !== undefined, rule.owned === true].filter(Boolean).length;
  const choices = mayBeOwned ? 'names, where and owned' : 'names and where';
  if (ways !== 1 || (rule.owned && !mayBeOwned))
    return [invalidValue(field, rule.kind, `must have exactly one of ${choices}`)];
  return [
    ...checkCel(rule.names, `${field}.names`, ['object']),
    ...checkCel(rule.where, `${field}.where`, ['object', 'candidate']),
  ];
}

function checkPath(path: string | undefined, field: string, pattern: RegExp): StatusCause[] {
  return path === undefined || pattern.test(path)
    ? []
    : [invalidValue(field, path, 'must be field names joined by dots')];
}

export function validateInterpreter(spec: InterpreterSpec): StatusCause[] {
  return [
    ...(spec.dependencies?.rules ?? []).flatMap((rule, at) => checkRule(rule, `spec.dependencies.rules[${at}]`, false)),
    ...(spec.bound?.rules ?? []).flatMap((rule, at) => checkRule(rule, `spec.bound.rules[${at}]`, true)),
    ...checkCel(spec.healthy, 'spec.healthy', ['object']),
    ...checkPath(spec.replicasPath, 'spec.replicasPath', /^\.?spec(\.[\w-]+)+$/),
    ...(spec.podTemplatePaths ?? []).flatMap((path, at) =>
      checkPath(path, `spec.podTemplatePaths[${at}]`, /^\.?[\w-]+(\.([\w-]+|\*))*$/),
    ),
  ];
}
