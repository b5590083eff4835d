import {
  groupKindOf,
  isJsonObject,
  jsonEqual,
  valueAt,
  withValueAt,
  type Json,
  type JsonObject,
  type KubeObject,
} from '@umbra/kube';
import { traitsOf } from '../families/index.js';
import type { Evidence, Path, WrittenField } from './cluster-written.js';
import { exportBehind, ownersIn, valuesAlong } from './source.js';

export type Authored = {
  object: KubeObject;
  /** What was left out, by name and never by value. */
  dropped: string[];
  /** Fields of an export that may be its cluster's, and were kept because it has no `managedFields` to tell by. */
  doubtful: string[];
};

const has = (values: readonly Json[], value: Json): boolean => values.some((other) => jsonEqual(other, value));

function describe(path: Path): string {
  const step = (name: string): string => (name === '*' ? '[]' : /^\w+$/.test(name) ? `.${name}` : `[${name}]`);
  return path.map(step).join('').slice(1);
}

/** `value` without what `drops` picks at `path`, and without any map or list that this leaves empty. */
function without(value: Json | undefined, [step, ...rest]: Path, drops: (value: Json) => boolean): Json | undefined {
  if (value === undefined) return undefined;
  if (step === undefined) return drops(value) ? undefined : value;
  if (step === '*' && Array.isArray(value)) {
    const items = value.map((item) => without(item, rest, drops));
    if (items.every((item, at) => item === value[at])) return value;
    const left = items.filter((item) => item !== undefined);
    return left.length > 0 ? left : undefined;
  }
  if (!isJsonObject(value)) return value;
  const next = withValueAt(value, [step], without(valueAt(value, [step]), rest, drops));
  return next === value || Object.values(next).some((member) => member !== undefined) ? next : undefined;
}

/** Nothing on the hub would ever remove these finalizers, so they would hold a deleted template for good. */
function withoutFinalizers(object: KubeObject, names: readonly string[]): Authored {
  const all = object.metadata.finalizers ?? [];
  const found = all.filter((each) =>
    names.some((name) => (name.endsWith('/') ? each.startsWith(name) : each === name)),
  );
  const rest = without(object, ['metadata', 'finalizers', '*'], (finalizer) => has(found, finalizer));
  return { object: rest as KubeObject, dropped: found.map((name) => `the finalizer ${name}`), doubtful: [] };
}

/**
 * An object without what Kubernetes wrote to it in the cluster that it was exported from. A value that `stored` has
 * already stays, so that an edit never changes more of what is delivered than it names. Finalizers are not delivered.
 */
export function authoredPart(object: KubeObject, stored: KubeObject | undefined, sentMetadata?: JsonObject): Authored {
  const { finalizers = [], fields = [] } = traitsOf(groupKindOf(object)).clusterWritten ?? {};
  const result = withoutFinalizers(object, finalizers);
  const brought = (path: Path): Json[] => {
    const before = valuesAlong(stored, path);
    return valuesAlong(object, path).filter((value) => !has(before, value));
  };
  const suspects = fields
    .map((field) => ({ field, values: brought(field.path).filter((value) => field.only?.(value, object) ?? true) }))
    .filter(({ values }) => values.length > 0);
  if (suspects.length === 0) return result;

  const exported = exportBehind(object, sentMetadata);
  const owners = ownersIn(exported);
  const vouchedBy = (evidence: Evidence, { path }: WrittenField, values: Json[]): Json[] => {
    if (evidence === 'exported') return valuesAlong(exported, path);
    if (evidence === 'unowned') return owners ? valuesAlong(exported, path, owners) : [];
    return brought(evidence.beside).length > 0 ? values : [];
  };
  for (const { field, values } of suspects) {
    const vouched = field.evidence?.flatMap((evidence) => vouchedBy(evidence, field, values)) ?? values;
    const written = values.filter((value) => has(vouched, value));
    if (written.length > 0) {
      result.object = without(result.object, field.path, (value) => has(written, value)) as KubeObject;
      result.dropped.push(describe(field.path));
    } else if (exported && !owners && field.evidence?.includes('unowned')) {
      result.doubtful.push(describe(field.path));
    }
  }
  return result;
}
