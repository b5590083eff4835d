import type { Kind } from '../kind.js';
import { groupKindOf } from '../object.js';
import { kindRules } from './families.js';
import { builtinSchema, kindRows, type KindRow } from './table.js';

/** No schema says which these are. The differential suite deletes one object of every kind. */
const ANSWER_DELETE_WITH_OBJECT = new Set([
  ...['Pod', 'PodTemplate', 'Service', 'ServiceAccount', 'ResourceQuota', 'PersistentVolume', 'PersistentVolumeClaim'],
  ...['CSIDriver', 'CSINode', 'StorageClass', 'VolumeAttachment', 'VolumeAttributesClass'],
  ...['DeviceClass', 'ResourceClaim', 'ResourceClaimTemplate', 'ResourceSlice'],
]);

let kinds: Kind[] | undefined;
let scale: Kind | undefined;

function toKind({ type, ...row }: KindRow): Kind {
  const { group, version, kind } = row;
  const apiVersion = group === '' ? version : `${group}/${version}`;
  const rules = kindRules(apiVersion, kind);
  return {
    ...row,
    apiVersion,
    groupKind: groupKindOf({ apiVersion: rules?.storedAs ?? apiVersion, kind }),
    answersDeleteWithObject: ANSWER_DELETE_WITH_OBJECT.has(kind),
    listKind: `${kind}List`,
    origin: 'builtin',
    schema: builtinSchema(type),
    ...rules,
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
