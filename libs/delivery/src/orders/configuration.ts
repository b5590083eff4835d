import { digestOf, objectKey, type ObjectKey } from '@umbra/api';
import { groupKindOf, objectOrEmpty, type KubeObject } from '@umbra/kube';
import { isConfiguration } from '../index/annotations.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Sendable } from './outcome.js';
import type { Variation } from './render.js';

const usedKeys = new WeakMap<KubeObject, ObjectKey[]>();
const dataDigests = new WeakMap<KubeObject, string>();

function keysUsedBy({ interpreters }: DeliveryIndex, workload: KubeObject): ObjectKey[] {
  const named = interpreters
    .dependencies(workload, () => undefined)
    .flatMap((link) =>
      link.by === 'name'
        ? link.names.map((name) => objectKey(groupKindOf(link), workload.metadata.namespace, name))
        : [],
    );
  return [...new Set(named.filter(isConfiguration))].sort();
}

/** Labels and annotations restart nothing. A Secret's UID keeps anyone who sees the digest from testing a guess against it. */
function digestOfData({ template, rendered: { object } }: Sendable): string {
  const salt = object.kind === 'Secret' ? template.object.metadata.uid : '';
  const sorted = [object.data, object.binaryData].map((data) => Object.entries(objectOrEmpty(data)).sort());
  const digest = dataDigests.get(object) ?? digestOf(JSON.stringify([salt, sorted]));
  dataDigests.set(object, digest);
  return digest;
}

/** The ConfigMaps and Secrets that a workload uses and that are sent with it, and a name for all their data. */
export function configurationOf(
  index: DeliveryIndex,
  workload: KubeObject,
  sent: (key: ObjectKey) => Sendable | undefined,
): Variation['configuration'] {
  const keys = usedKeys.get(workload) ?? keysUsedBy(index, workload);
  usedKeys.set(workload, keys);
  const used = keys.flatMap((key) => sent(key) ?? []);
  return { keys: used.map(({ template }) => template.key), digest: digestOf(used.map(digestOfData).join()) };
}
