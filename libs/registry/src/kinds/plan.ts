import { randomUUID } from 'node:crypto';
import { digestOf, keyOf, parseKey, type Plan, type PlanStatus } from '@umbra/api';
import type { Strategy, ObjectRecord } from '@umbra/apiserver';
import { textAt } from '@umbra/interpreter';
import { badRequest, forbidden, groupKindOf, objectOrEmpty, type KubeObject, type User } from '@umbra/kube';
import type { Fleet } from '../../../fleet/src/context.js';
import { decide } from '../../../delivery/src/orders/order.js';
import { mayRead } from '../../../access/src/fleet-rights.js';
import { describeRefusal, personMay } from '../../../access/src/gate/permit.js';
import { changeOf } from '../../../delivery/src/plan/change.js';
import { simulate } from '../../../delivery/src/plan/plan.js';
import { KIND, storedKey } from '../../../delivery/src/schema.js';

async function preview(
  { index, objects }: Fleet,
  manifest: KubeObject,
  user: User,
  all: readonly KubeObject[],
): Promise<{ key: string; record: ObjectRecord }> {
  if (
    ![manifest.apiVersion, manifest.kind, textAt(manifest, 'metadata.name')].every((field) => typeof field === 'string')
  )
    throw badRequest('every object in a plan needs an apiVersion, a kind and a name');
  const groupKind = groupKindOf(manifest);
  const definition = all.find(
    (other) =>
      other.kind === parseKey(KIND.definition).kind &&
      `${textAt(other, 'spec.names.kind')}.${textAt(other, 'spec.group')}` === groupKind,
  );
  const kind = index.kinds.byGroupKind(groupKind);
  const { name, namespace: given = 'default' } = manifest.metadata;
  const namespace = (kind?.namespaced ?? textAt(definition, 'spec.scope') === 'Namespaced') ? given : '';
  for (const verb of ['get', 'create', 'patch']) {
    const info = {
      isResource: true,
      verb,
      group: parseKey(groupKind).group,
      version: '',
      resource: kind?.plural ?? '*',
      subresource: '',
      namespace: groupKind === 'Namespace' ? name : namespace,
      name,
      path: '',
    };
    if (!personMay(index, user, info, { family: 'hub' })) throw forbidden(describeRefusal(user, info, undefined));
  }
  if (kind || !definition) return objects.preview(manifest, user);
  // Its definition is only planned, so there is no schema to check it by.
  const object = {
    ...manifest,
    metadata: { ...manifest.metadata, namespace: namespace || undefined, uid: randomUUID() },
  };
  return { key: storedKey(keyOf(object)), record: { object, creator: user, writer: user, changedAt: Date.now() } };
}

async function plan(fleet: Fleet, { spec }: Plan, user: User): Promise<PlanStatus> {
  const writes = [];
  for (const manifest of spec.objects) writes.push(await preview(fleet, manifest, user, spec.objects));
  const { index, touched } = simulate(fleet.index, writes);
  const groups = new Map<string, PlanStatus['groups'][number]>();
  for (const [uid, keys] of touched) {
    const [before, after] = [fleet.index.clusters.get(uid), index.clusters.get(uid)];
    if (!before || !after) continue;
    const changes = [...keys].sort().flatMap((key) => {
      const change = changeOf(key, decide(fleet.index, key, before).ruling, decide(index, key, after).ruling);
      if (!change || mayRead(fleet.index, user, key, before)) return change ?? [];
      return mayRead(fleet.index, user, key)
        ? { object: key, action: change.action, note: 'the detail needs a Grant for the cluster' }
        : [];
    });
    const digest = digestOf(JSON.stringify(changes));
    if (changes.length > 0)
      groups.set(digest, { changes, clusters: [...(groups.get(digest)?.clusters ?? []), after.name] });
  }
  const sorted = [...groups.values()].map((group) => ({ ...group, clusters: group.clusters.sort() }));
  return { groups: sorted.sort((a, b) => (String(a.clusters[0]) < String(b.clusters[0]) ? -1 : 1)) };
}

export function planStrategy(fleet: () => Fleet): Strategy {
  return {
    answer: async (object, { user }) => {
      if (!Array.isArray(objectOrEmpty(object.spec).objects)) throw badRequest('a Plan needs spec.objects');
      return { ...object, spec: { objects: [] }, status: await plan(fleet(), object as Plan, user) };
    },
  };
}
