import type { Kind } from '../kind.js';
import { groupKindOf } from '../object.js';
import { kindRules } from './families.js';
import { builtinSchema, kindRows, type KindRow } from './table.js';

let kinds: Kind[] | undefined;
let scale: Kind | undefined;

function toKind({ type, ...row }: KindRow): Kind {
  const { group, version, kind } = row;
  const apiVersion = group === '' ? version : `${group}/${version}`;
  return {
    ...row,
    apiVersion,
    groupKind: groupKindOf({ apiVersion, kind }),
    listKind: `${kind}List`,
    origin: 'builtin',
    schema: builtinSchema(type),
    ...kindRules(apiVersion, kind),
  };
}

/** Every stable kind of Kubernetes that can be written. Of a kind's versions, the preferred comes first. */
export function builtinKinds(): readonly Kind[] {
  return (kinds ??= kindRows().map(toKind));
}

/** The body of every `/scale` subresource. */
export function scaleKind(): Kind {
  const names = { kind: 'Scale', plural: 'scales', singular: '', shortNames: [], categories: [] };
  const type = 'io.k8s.api.autoscaling.v1.Scale';
  return (scale ??= toKind({ group: 'autoscaling', version: 'v1', ...names, namespaced: true, hasStatus: true, type }));
}
