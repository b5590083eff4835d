import {
  fitStatus,
  valueAt,
  withDefaults,
  withValueAt,
  type Json,
  type Kind,
  type KubeObject,
  type User,
} from '@umbra/kube';
import type { Strategy } from './strategy.js';
import type { ObjectRecord } from './record.js';

const converted = new WeakMap<Kind, WeakMap<KubeObject, KubeObject>>();

/** A status is made from what clusters report, in terms that suit any kind, so the kind's schema may not allow all of it. */
function fitted(status: Json | undefined, { metadata }: KubeObject, { schema, origin }: Kind): Json | undefined {
  if (status === undefined || origin === 'hub') return status;
  return fitStatus(status, schema, { builtin: origin === 'builtin', time: metadata.creationTimestamp });
}

/** What a read adds to a template: reflected fields, defaults and status. An unstored record has no revision. */
export function showRecord(
  record: ObjectRecord,
  revision: number | undefined,
  kind: Kind,
  strategy: Strategy,
): KubeObject {
  const { object, observed } = record;
  const metadata = { ...object.metadata, resourceVersion: revision?.toString() };
  let shown: KubeObject = {
    ...object,
    metadata,
    status: kind.hubOnly ? object.status : fitted(observed?.status, object, kind),
  };
  for (const { path, value } of [...(observed?.reflected ?? []), ...(strategy.derivedFields?.(record) ?? [])]) {
    if (valueAt(shown, path) === undefined) shown = withValueAt(shown, path, value);
  }
  shown = withDefaults(shown, kind.schema);
  const status = kind.ownStatus?.(shown) ?? (observed?.status ? undefined : strategy.initialStatus?.(shown));
  return status ? withDefaults({ ...shown, status: fitted(status, object, kind) }, kind.schema) : shown;
}

/** An object as one user may see it. */
export function masked(object: KubeObject, user: User, strategy: Strategy): KubeObject {
  return strategy.mask?.(object, user) ?? object;
}

function completed(respelt: KubeObject, kind: Kind): KubeObject {
  const status = kind.hubOnly ? respelt.status : fitted(respelt.status, respelt, kind);
  return withDefaults({ ...respelt, status }, kind.schema);
}

/** A shown object in the version that was asked for, where it can be converted. Memoised, as `show` is. */
export function inVersion(object: KubeObject, kind: Kind): KubeObject {
  if (object.apiVersion === kind.apiVersion || !kind.convert) return object;
  const known = converted.get(kind) ?? new WeakMap<KubeObject, KubeObject>();
  const result = known.get(object) ?? completed(kind.convert(object), kind);
  converted.set(kind, known.set(object, result));
  return result;
}
