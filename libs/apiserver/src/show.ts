import { valueAt, withDefaults, withValueAt, type Kind, type KubeObject, type User } from '@umbra/kube';
import type { Strategy } from './strategy.js';
import type { ObjectRecord } from './record.js';

const converted = new WeakMap<Kind, WeakMap<KubeObject, KubeObject>>();

/** What a read adds to a template: reflected fields, defaults and status. An unstored record has no revision. */
export function showRecord(
  record: ObjectRecord,
  revision: number | undefined,
  kind: Kind,
  strategy: Strategy,
): KubeObject {
  const { object, observed } = record;
  const metadata = { ...object.metadata, resourceVersion: revision?.toString() };
  let shown: KubeObject = { ...object, metadata, status: observed?.status };
  for (const { path, value } of [...(observed?.reflected ?? []), ...(strategy.derivedFields?.(record) ?? [])]) {
    if (valueAt(shown, path) === undefined) shown = withValueAt(shown, path, value);
  }
  shown = withDefaults(shown, kind.schema);
  const status = kind.ownStatus?.(shown) ?? (observed?.status ? undefined : strategy.initialStatus?.(shown));
  return status ? withDefaults({ ...shown, status }, kind.schema) : shown;
}

/** An object as one user may see it. */
export function masked(object: KubeObject, user: User, strategy: Strategy): KubeObject {
  return strategy.mask?.(object, user) ?? object;
}

/** A shown object in the version that was asked for, where it can be converted. Memoised, as `show` is. */
export function inVersion(object: KubeObject, kind: Kind): KubeObject {
  if (object.apiVersion === kind.apiVersion || !kind.convert) return object;
  const known = converted.get(kind) ?? new WeakMap<KubeObject, KubeObject>();
  const result = known.get(object) ?? withDefaults(kind.convert(object), kind.schema);
  converted.set(kind, known.set(object, result));
  return result;
}
