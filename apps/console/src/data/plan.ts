import { UMBRA_API, type Plan, type PlanStatus } from '@umbra/api';
import type { ObjectClient } from '@umbra/client/portable';
import type { KubeObject } from '@umbra/kube';

/** What applying the objects would do to each cluster. With `replace`, they take the place of those that exist. */
export async function planOf(hub: ObjectClient, objects: KubeObject[], replace = false): Promise<PlanStatus> {
  const question: Plan = {
    apiVersion: UMBRA_API,
    kind: 'Plan',
    metadata: { name: 'plan' },
    spec: { objects, replace },
  };
  return (await hub.create(question)).status ?? { groups: [] };
}

/** An object less what the hub writes, so that it changes only when somebody edits it. */
export function authored({ apiVersion, kind, metadata, status, ...rest }: KubeObject): KubeObject {
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, ...own } = metadata;
  return { apiVersion, kind, metadata: own, ...rest };
}
