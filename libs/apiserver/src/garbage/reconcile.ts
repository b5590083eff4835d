import { groupKindOf, valueAt, withValueAt, type KubeObject, type OwnerReference, type User } from '@umbra/kube';
import type { WatchCache } from '../cache/watch-cache.js';
import { CRD, NAMESPACE, type Kinds } from '../kinds.js';
import type { Objects } from '../objects.js';
import { collectionOf, OBJECTS, recordKey, recordKeyOf, type Cached, type ObjectRecord } from '../record.js';
import { FOREGROUND, ORPHAN } from '../write/deletion.js';
import type { Dependents } from './dependents.js';

export const COLLECTOR: User = { name: 'system:garbage-collector', groups: ['system:masters'] };

export type World = { cache: WatchCache; kinds: Kinds; objects: Objects; dependents: Dependents };

const objectAt = ({ cache }: World, key: string): KubeObject | undefined => cache.get<ObjectRecord>(key)?.value.object;
const waitsOn = ({ metadata }: KubeObject, finalizer: string | undefined): boolean =>
  metadata.deletionTimestamp !== undefined &&
  finalizer !== undefined &&
  (metadata.finalizers?.includes(finalizer) ?? false);

/** Where an owner would be. Nothing if that cannot be told, as when its kind is not served. */
export function ownerKey({ kinds }: World, dependent: KubeObject, owner: OwnerReference): string | undefined {
  const kind = kinds.byGroupKind(groupKindOf(owner));
  if (kind?.viewOf) return recordKey(kind.viewOf, '', owner.name);
  const namespace = kind?.namespaced ? dependent.metadata.namespace : '';
  return kind && namespace !== undefined ? recordKey(kind.groupKind, namespace, owner.name) : undefined;
}

/** The keys of the Namespace and the definition that an object cannot outlive. */
export function containerKeys({ kinds }: World, object: KubeObject): string[] {
  const kind = kinds.byGroupKind(groupKindOf(object));
  const { namespace } = object.metadata;
  return [
    ...(namespace ? [recordKey(NAMESPACE, '', namespace)] : []),
    ...(kind?.origin === 'custom' ? [recordKey(CRD, '', `${kind.plural}.${kind.group}`)] : []),
  ];
}

/** What a Namespace or a definition holds. */
export function contentsOf({ cache, kinds }: World, container: KubeObject): Cached<ObjectRecord>[] {
  const { name } = container.metadata;
  if (groupKindOf(container) === NAMESPACE) {
    return [...cache.collections()]
      .filter((collection) => collection.startsWith(OBJECTS))
      .flatMap((collection) =>
        [...cache.list<ObjectRecord>(collection)].filter(({ value }) => value.object.metadata.namespace === name),
      );
  }
  const groupKind = `${valueAt(container, ['spec', 'names', 'kind']) as string}${name.slice(name.indexOf('.'))}`;
  const served = kinds.byGroupKind(groupKind);
  // The objects belong to another definition if this one lost a clash with it.
  return served && `${served.plural}.${served.group}` !== name
    ? []
    : [...cache.list<ObjectRecord>(collectionOf(groupKind))];
}

export function isEmptying(world: World, object: KubeObject | undefined): boolean {
  return (
    object?.metadata.deletionTimestamp !== undefined &&
    waitsOn(object, world.kinds.byGroupKind(groupKindOf(object))?.cleanupFinalizer)
  );
}

function dropFrom(
  world: World,
  object: KubeObject,
  list: 'finalizers' | 'ownerReferences',
  drop: (item: string) => boolean,
): Promise<unknown> {
  return world.objects.edit(recordKeyOf(object), COLLECTOR, (current) => {
    const items = current.metadata[list] ?? [];
    const left = items.filter((item) => !drop(typeof item === 'string' ? item : item.uid));
    const applies = current.metadata.uid === object.metadata.uid && left.length < items.length;
    return applies ? withValueAt(current, ['metadata', list], left) : undefined;
  });
}

async function discard(
  world: World,
  { key, revision, value }: Cached<ObjectRecord>,
  foreground = false,
): Promise<void> {
  const preconditions = { uid: value.object.metadata.uid, resourceVersion: String(revision) };
  await world.objects.delete(key, COLLECTOR, {
    preconditions,
    propagationPolicy: foreground ? 'Foreground' : undefined,
  });
}

/** Deletes an object whose owners have all gone, or are all waiting for it to. */
async function checkOwners(world: World, record: Cached<ObjectRecord>): Promise<void> {
  const { object } = record.value;
  const references = object.metadata.ownerReferences ?? [];
  let awaited = false;
  const lost = references.filter((reference) => {
    const key = ownerKey(world, object, reference);
    if (key === undefined) return false;
    const owner = objectAt(world, key);
    if (owner?.metadata.uid !== reference.uid) return true;
    awaited ||= waitsOn(owner, FOREGROUND);
    return waitsOn(owner, FOREGROUND);
  });
  if (lost.length === 0) return;
  if (lost.length === references.length)
    await discard(world, record, awaited && world.dependents.of(object.metadata.uid).length > 0);
  else await dropFrom(world, object, 'ownerReferences', (uid) => lost.some((reference) => reference.uid === uid));
}

/** The dependents that truly are: a reference from another namespace names no owner. */
function dependentsOf(world: World, owner: KubeObject): { object: KubeObject; blocks: boolean }[] {
  return world.dependents.of(owner.metadata.uid).flatMap((key) => {
    const object = objectAt(world, key);
    const reference = object?.metadata.ownerReferences?.find(({ uid }) => uid === owner.metadata.uid);
    const real = object && reference && ownerKey(world, object, reference) === recordKeyOf(owner);
    return real ? [{ object, blocks: reference.blockOwnerDeletion === true }] : [];
  });
}

/** Whether a foreground deletion must wait. Objects that only wait on each other, in a cycle, do not count. */
function isBlocked(world: World, owner: KubeObject): boolean {
  const reached = new Set([owner]);
  let cyclic = false;
  for (const waiter of reached) {
    for (const { object, blocks } of dependentsOf(world, waiter)) {
      if (!blocks) continue;
      if (!waitsOn(object, FOREGROUND)) return true;
      cyclic ||= object === owner;
      reached.add(object);
    }
  }
  return reached.size > 1 && !cyclic;
}

/** Does what is due for one object. */
export async function reconcile(world: World, key: string): Promise<void> {
  const record = world.cache.get<ObjectRecord>(key);
  if (!record) return;
  const { object } = record.value;
  const release = (finalizer: string | undefined): Promise<unknown> =>
    dropFrom(world, object, 'finalizers', (name) => name === finalizer);
  const isServed = (served: KubeObject): boolean => world.kinds.byGroupKind(groupKindOf(served)) !== undefined;
  if (!isServed(object)) return;

  if (!object.metadata.deletionTimestamp) {
    const contained = containerKeys(world, object).some((container) => isEmptying(world, objectAt(world, container)));
    await (contained ? discard(world, record) : checkOwners(world, record));
  } else if (waitsOn(object, ORPHAN)) {
    for (const dependent of dependentsOf(world, object)) {
      await dropFrom(world, dependent.object, 'ownerReferences', (uid) => uid === object.metadata.uid);
    }
    await release(ORPHAN);
  } else if (waitsOn(object, FOREGROUND)) {
    if (!isBlocked(world, object)) await release(FOREGROUND);
  } else if (isEmptying(world, object)) {
    const contents = contentsOf(world, object);
    // With no served version of their kind, no client could ever clear their finalizers.
    for (const stray of contents)
      if (!isServed(stray.value.object)) await world.cache.delete(stray.key, stray.revision);
    if (contents.every(({ value }) => !isServed(value.object)))
      await release(world.kinds.byGroupKind(groupKindOf(object))?.cleanupFinalizer);
  }
}
