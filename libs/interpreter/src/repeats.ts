import { canonicalJson, groupKindOf, objectOrEmpty, type Json, type KubeObject } from '@umbra/kube';
import { traitsOf } from './families/index.js';
import { valuesAt } from './read.js';

/** A list that server-side apply merges by key, although Kubernetes lets a key repeat in it. */
export type RepeatableList = { path: string; keyOf(item: Json): string };

const byField =
  (field: string) =>
  (item: Json): string =>
    canonicalJson(objectOrEmpty(item)[field]);

function byPort(item: Json): string {
  const { containerPort, protocol = 'TCP' } = objectOrEmpty(item);
  return `${canonicalJson(containerPort)} ${canonicalJson(protocol)}`;
}

const IN_POD_SPEC: RepeatableList[] = [
  { path: 'imagePullSecrets', keyOf: byField('name') },
  { path: 'hostAliases', keyOf: byField('ip') },
  ...['containers', 'initContainers'].flatMap((list) => [
    { path: `${list}.*.env`, keyOf: byField('name') },
    { path: `${list}.*.ports`, keyOf: byPort },
  ]),
];
const BY_KIND: Record<string, RepeatableList[]> = { ServiceAccount: [{ path: 'secrets', keyOf: byField('name') }] };

/** The lists of an object in which a key repeats, such as two variables of one name, each with the first such key. */
export function repeatsIn(object: KubeObject): (RepeatableList & { key: string })[] {
  const groupKind = groupKindOf(object);
  const inPods = (traitsOf(groupKind).podSpecPaths ?? []).flatMap((podSpec) =>
    IN_POD_SPEC.map((list) => ({ ...list, path: `${podSpec}.${list.path}` })),
  );
  return [...inPods, ...(BY_KIND[groupKind] ?? [])].flatMap((list) => {
    for (const items of valuesAt(object, list.path).filter((value) => Array.isArray(value))) {
      const earlier = new Set<string>();
      const key = items.map((item) => list.keyOf(item)).find((each) => earlier.has(each) || !earlier.add(each));
      if (key !== undefined) return [{ ...list, key }];
    }
    return [];
  });
}
