import { isAdministrator } from '@umbra/access';
import { keyOf, objectKey, type ObjectKey } from '@umbra/api';
import { changeTime, COLLECTOR, type Admission, type Write } from '@umbra/apiserver';
import { KIND, removalPolicyOf, tombstoneKey, type DeliveryIndex, type Relabel, type Tombstone } from '@umbra/delivery';
import { groupKindOf, jsonEqual, type User } from '@umbra/kube';
import type { RegistryOptions } from './strategies.js';

// What a write leaves behind to say who caused a removal. A removal is judged when it is recorded, and then in each
// cluster, by which time the template may have been edited again, or be gone.

const MAX_RELABELS = 3;

const authorOf = ({ name, groups }: User): User => ({ name, groups });

/** Notes who changed a template's labels, and what they were. */
export function noteRelabel({ object, previous, user }: Write): Admission | undefined {
  const from = previous?.object.metadata.labels;
  if (!previous || jsonEqual(from ?? {}, object.metadata.labels ?? {})) return undefined;
  const earlier = (previous.notes?.relabels ?? []) as Relabel[];
  return { notes: { relabels: [...earlier, { by: authorOf(user), at: changeTime(), from }].slice(-MAX_RELABELS) } };
}

/** The garbage collector deletes on behalf of whoever deleted an object's owner, its Namespace or its definition. */
function collectedFor(index: DeliveryIndex, { object, kind }: Write): User | undefined {
  const { namespace = '', ownerReferences = [] } = object.metadata;
  const containers = [
    objectKey('Namespace', '', namespace),
    objectKey(KIND.definition, '', `${kind.plural}.${kind.group}`),
  ];
  const causes = [
    ...containers.map((key) => {
      const { uid, deletionTimestamp } = index.templates.get(key)?.object.metadata ?? {};
      return { key, uid: deletionTimestamp && uid };
    }),
    ...ownerReferences.flatMap((owner) =>
      [namespace, ''].map((home) => ({ key: objectKey(groupKindOf(owner), home, owner.name), uid: owner.uid })),
    ),
  ];
  const deleters = causes.flatMap(({ key, uid }) => {
    const tombstone = index.stored.get<Tombstone>(tombstoneKey(key))?.value;
    return tombstone && tombstone.uid === uid ? tombstone.by : [];
  });
  return deleters.find((user) => !isAdministrator(user)) ?? deleters[0];
}

/** Stores who is deleting an object. It must be the last step of admission. `of` is the template that it concerns. */
export async function writeTombstone(
  { cache, state }: Pick<RegistryOptions, 'cache' | 'state'>,
  write: Write,
  of: ObjectKey | undefined,
): Promise<undefined> {
  const { index } = state();
  const { object, previous, user, dryRun } = write;
  const key = tombstoneKey(keyOf(object));
  const by = (user === COLLECTOR && collectedFor(index, write)) || user;
  const isSent = of !== undefined && index.ledgers.holding(of).size + index.selections.wanting(of).length > 0;
  if (dryRun || !previous || !(isSent || !isAdministrator(by) || cache.get(key))) return;
  const tombstone: Tombstone = {
    uid: object.metadata.uid ?? '',
    by: authorOf(by),
    at: changeTime(),
    onRemove: removalPolicyOf(previous),
    relabels: previous.notes?.relabels as Relabel[] | undefined,
  };
  await cache.update(key, () => tombstone);
}
