import { groupKindOf, type KubeObject } from '@umbra/kube';

/** `Deployment.apps/shop/web`: an object's identity on the hub and in every cluster, whatever its API version. */
export type ObjectKey = string;

export type KeyParts = { groupKind: string; group: string; kind: string; namespace: string; name: string };

export function objectKey(groupKind: string, namespace: string | undefined, name: string): ObjectKey {
  return `${groupKind}/${namespace ?? ''}/${name}`;
}

export function keyOf(object: KubeObject): ObjectKey {
  return objectKey(groupKindOf(object), object.metadata.namespace, object.metadata.name);
}

export function parseKey(key: ObjectKey): KeyParts {
  const [groupKind = '', namespace = '', name = ''] = key.split('/');
  const dot = groupKind.indexOf('.');
  const [kind, group] = dot < 0 ? [groupKind, ''] : [groupKind.slice(0, dot), groupKind.slice(dot + 1)];
  return { groupKind, group, kind, namespace, name };
}

/** `Deployment shop/web`, for messages. */
export function describeKey(key: ObjectKey): string {
  const { kind, namespace, name } = parseKey(key);
  return `${kind} ${namespace && `${namespace}/`}${name}`;
}

/** `a, b, c and 7 more`, so that no message grows with the fleet. */
export function listSome(names: readonly string[], shown = 5, total = names.length): string {
  const rest = total - shown;
  return names.slice(0, shown).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}
