import { randomUUID } from 'node:crypto';
import {
  ANNOTATION,
  digestOf,
  keyOf,
  parseKey,
  type ObjectKey,
  type Plan,
  type PlannedChange,
  type PlanStatus,
} from '@umbra/api';
import type { Behaviour, Cached, ObjectRecord } from '@umbra/apiserver';
import { textAt, traitsOf } from '@umbra/interpreter';
import {
  badRequest,
  forbidden,
  groupKindOf,
  isJsonObject,
  jsonEqual,
  objectOrEmpty,
  ownField,
  type KubeObject,
  type User,
} from '@umbra/kube';
import type { Fleet } from '../context.js';
import { decide } from '../delivery/order.js';
import type { Stance } from '../delivery/stance.js';
import { describeRefusal, personMay } from '../gate/permit.js';
import { nextEntry } from '../ledger/next-entry.js';
import { nextLedger } from '../ledger/next-ledger.js';
import { place } from '../ledger/place.js';
import { Model } from '../model/model.js';
import { entryKey, KIND, ledgerKey, storedKey, type Records } from '../records.js';

/** The store as it would be after some writes, none of which is made. */
class Overlay implements Records {
  readonly #written = new Map<string, Cached>();

  constructor(readonly base: Records) {}

  get<T>(key: string): Cached<T> | undefined {
    return (this.#written.get(key) as Cached<T> | undefined) ?? this.base.get<T>(key);
  }

  list<T>(collection: string): Cached<T>[] {
    const own = [...this.#written.values()].filter(({ key }) => key.startsWith(`${collection}/`)) as Cached<T>[];
    return [...[...this.base.list<T>(collection)].filter(({ key }) => !this.#written.has(key)), ...own];
  }

  collections(): Iterable<string> {
    return this.base.collections();
  }

  write(model: Model, key: string, value: unknown): void {
    const previous = this.get(key);
    const current = { key, value, revision: -1 - this.#written.size };
    this.#written.set(key, current);
    model.absorb({ key, collection: key.slice(0, key.indexOf('/')), revision: current.revision, previous, current });
  }
}

async function preview(
  { model, objects }: Fleet,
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
  const kind = model.kinds.byGroupKind(groupKind);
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
    if (!personMay(model, user, info, { family: 'hub' })) throw forbidden(describeRefusal(user, info, undefined));
  }
  if (kind || !definition) return objects.preview(manifest, user);
  // Its definition is only planned, so there is no schema to check it by.
  const object = {
    ...manifest,
    metadata: { ...manifest.metadata, namespace: namespace || undefined, uid: randomUUID() },
  };
  return { key: storedKey(keyOf(object)), record: { object, creator: user, writer: user, changedAt: Date.now() } };
}

/** Makes the writes on a copy of the model, lets the leader's own rules follow, and gives what they touch. */
function simulate(
  live: Model,
  writes: readonly { key: string; record: ObjectRecord }[],
): { model: Model; touched: Map<string, Set<ObjectKey>> } {
  const overlay = new Overlay(live.records);
  const model = new Model(overlay, live.kinds);
  model.selections.settle();
  const touched = new Map<string, Set<ObjectKey>>();
  const senders = new Set<string>();
  const orders = (keys: readonly ObjectKey[], uids: readonly string[]): void => {
    for (const uid of uids)
      touched.set(
        uid,
        keys.reduce((set, key) => set.add(key), touched.get(uid) ?? new Set<ObjectKey>()),
      );
  };
  model.listen({ orders, wishes: (senderId) => void senders.add(senderId) }, new AbortController().signal);
  for (const { key, record } of writes) overlay.write(model, key, record);
  model.selections.settle();
  const now = Date.now();
  for (const sender of [...senders].flatMap((id) => model.sender(id) ?? [])) {
    const placement = place(model, sender, now);
    const { ledger } = nextLedger(model, sender, placement, now);
    for (const key of new Set([
      ...model.ledgers.entries(sender.id).keys(),
      ...(model.selections.get(sender.id)?.wanted.keys() ?? []),
    ])) {
      const entry = nextEntry(model, sender, key, placement, now);
      if (entry && entry !== model.ledgers.entries(sender.id).get(key))
        overlay.write(model, entryKey(sender.id, key), entry);
    }
    overlay.write(model, ledgerKey(sender.id), ledger);
  }
  return { model, touched };
}

const contentOf = (stance: Stance | undefined): KubeObject | undefined =>
  stance?.action === 'apply' || stance?.action === 'hold' ? stance.rendered?.object : undefined;
const isWanted = (stance: Stance | undefined): boolean =>
  stance?.action === 'apply' || (stance?.action === 'hold' && stance.wanted);

/** Shows which of a Secret's values change, and none of them. */
function masked(object: KubeObject | undefined, other: KubeObject | undefined, mark: string): KubeObject | undefined {
  if (object?.kind !== 'Secret' || !isJsonObject(object.data)) return object;
  const mask = ([key, value]: [string, unknown]): [string, string] => [
    key,
    !other || ownField(objectOrEmpty(other.data), key) === value ? '***' : `*** (${mark})`,
  ];
  return { ...object, data: Object.fromEntries(Object.entries(object.data).map(mask)) };
}

function changeOf(key: ObjectKey, was: Stance | undefined, will: Stance | undefined): PlannedChange | undefined {
  const [before, after] = [contentOf(was), contentOf(will)];
  const note = will?.action === 'hold' ? will.message : undefined;
  const shown = { object: key, before: masked(before, after, 'before'), after: masked(after, before, 'after'), note };
  if (!isWanted(will)) {
    if (!isWanted(was)) return undefined;
    const policy = will?.action === 'remove' ? will.onRemove : before?.metadata.annotations?.[ANNOTATION.onRemove];
    const stays = !will || policy === 'Keep' || (policy !== 'Delete' && traitsOf(parseKey(key).groupKind).holdsData);
    return { ...shown, action: stays ? 'Keep' : 'Remove' };
  }
  if (!after) return was?.action === 'hold' && was.message === note ? undefined : { object: key, action: 'Hold', note };
  return jsonEqual(before, after) ? undefined : { ...shown, action: isWanted(was) ? 'Update' : 'Create' };
}

async function plan(fleet: Fleet, { spec }: Plan, user: User): Promise<PlanStatus> {
  const writes = [];
  for (const manifest of spec.objects) writes.push(await preview(fleet, manifest, user, spec.objects));
  const { model, touched } = simulate(fleet.model, writes);
  const groups = new Map<string, PlanStatus['groups'][number]>();
  for (const [uid, keys] of touched) {
    const [before, after] = [fleet.model.clusters.get(uid), model.clusters.get(uid)];
    if (!before || !after) continue;
    const changes = [...keys].sort().flatMap((key) => {
      const { groupKind, group, namespace, name } = parseKey(key);
      const read = {
        verb: 'get',
        group,
        resource: model.kinds.byGroupKind(groupKind)?.plural ?? '*',
        subresource: '',
        name,
      };
      const change = changeOf(key, decide(fleet.model, key, before).ruling, decide(model, key, after).ruling);
      if (!change || fleet.model.authorizer.allows(user, read, { namespace, cluster: before })) return change ?? [];
      return fleet.model.authorizer.allows(user, read, { namespace })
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

export function planBehaviour(fleet: () => Fleet): Behaviour {
  return {
    answer: async (object, { user }) => {
      if (!Array.isArray(objectOrEmpty(object.spec).objects)) throw badRequest('a Plan needs spec.objects');
      return { ...object, spec: { objects: [] }, status: await plan(fleet(), object as Plan, user) };
    },
  };
}
