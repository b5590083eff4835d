import { describeKey, keyOf, listSome, type ObjectKey } from '@umbra/api';
import type { ObjectClient } from '@umbra/client/portable';
import { messageOf, toYaml, type KubeObject } from '@umbra/kube';
import { hasNamespace, parseManifests } from '@umbra/overview';
import { authored } from '../../data/plan.js';

/** A plan is of `kubectl apply --server-side --force-conflicts`, so that is what is then done. */
const AS_PLANNED = { fieldManager: 'kubectl', force: true, fieldValidation: 'Strict' } as const;
/** Others need these to exist. */
const FIRST = ['Namespace', 'CustomResourceDefinition'];

export const editableText = (object: KubeObject): string => toYaml(authored(object));

/** The objects in some YAML, each in the namespace that kubectl would give it. */
export async function objectsIn(hub: ObjectClient, text: string, namespace: string): Promise<KubeObject[]> {
  const all = parseManifests(new TextEncoder().encode(text), 'The YAML cannot be used');
  if (all.length === 0) throw new Error('There is no object in the YAML.');
  const placed = async (object: KubeObject): Promise<KubeObject> => {
    const own = (await hasNamespace(hub, object, all)) ? object.metadata.namespace || namespace : undefined;
    return { ...object, metadata: { ...object.metadata, namespace: own } };
  };
  return Promise.all(all.map(placed));
}

/** Stops at the first refusal, and says what was stored before it. */
export async function applyAll(hub: ObjectClient, objects: KubeObject[]): Promise<ObjectKey[]> {
  const stored: ObjectKey[] = [];
  for (const object of objects.toSorted((a, b) => Number(FIRST.includes(b.kind)) - Number(FIRST.includes(a.kind)))) {
    await hub.apply(object, AS_PLANNED).catch((cause: unknown) => {
      const before =
        stored.length > 0 ? `Stored before it: ${listSome(stored.map(describeKey))}.` : 'Nothing was stored before it.';
      throw new Error(`${describeKey(keyOf(object))}: ${messageOf(cause)}\n${before}`, { cause });
    });
    stored.push(keyOf(object));
  }
  return [...new Set(stored)];
}
