import { isAdministrator, isProtected, type FleetRights, type HubState } from '@umbra/access';
import { objectKey, type Subscription } from '@umbra/api';
import {
  checkScopesOf,
  isOnlyHolder,
  place,
  scopesOf,
  Selection,
  type IndexedCluster,
  type Scope,
  type Source,
} from '@umbra/delivery';
import type { User } from '@umbra/kube';
import { selects } from '@umbra/placement';

function scopeDenial(
  rights: FleetRights,
  user: User,
  { groupKind, namespace, name = '' }: Scope,
  cluster: IndexedCluster | undefined,
): string | undefined {
  if (groupKind !== undefined && cluster)
    return rights.denial(user, 'write', objectKey(groupKind, namespace, name), cluster);
  if (isProtected(namespace)) return `only administrators deliver to the namespace ${namespace}`;
  const mayWrite = rights
    .rulesAt(user, { namespace, cluster })
    .some(({ verbs }) => verbs.includes('create') || verbs.includes('*'));
  return mayWrite
    ? undefined
    : `no Grant lets ${user.name} write ${namespace ? `in the namespace ${namespace}` : 'cluster-scoped kinds'}${cluster ? ` in ${cluster.name}` : ''}`;
}

function firstDenial<T>(items: Iterable<T>, denialOf: (item: T) => string | undefined): string | undefined {
  for (const item of items) {
    const denial = denialOf(item);
    if (denial) return denial;
  }
  return undefined;
}

/**
 * Why a user may not give a Subscription this spec. It sends on its owner's rights, so anyone else who edits it must be
 * able to send each of its objects themselves.
 */
export function sendingDenial(
  { index, rights }: HubState,
  user: User,
  subscription: Subscription,
  owner: User,
): string | undefined {
  if (isAdministrator(user)) return undefined;
  const { spec } = subscription;
  const clusters = [...index.clusters.all()].filter((cluster) => selects(spec, cluster));
  const scopes = [...scopesOf(subscription, index.kinds), ...checkScopesOf(subscription)];
  const borrowed =
    user.name === owner.name
      ? []
      : [...new Selection(subscription, index).wanted.keys()].flatMap((key) => index.templates.get(key)?.object ?? []);
  return firstDenial(
    [undefined, ...clusters],
    (cluster) =>
      firstDenial(scopes, (scope) => {
        const adopts =
          spec.conflictResolution === 'Adopt' && !rights.administers(user, { namespace: scope.namespace, cluster });
        return (
          scopeDenial(rights, user, scope, cluster) ??
          (adopts ? 'conflictResolution: Adopt needs the role admin' : undefined)
        );
      }) ??
      (cluster && firstDenial(borrowed, (object) => rights.clearance([user], object, cluster).denial)),
  );
}

/** Why a user may not change or delete a Subscription, which could take away what it has put in clusters. */
export function withdrawingDenial(state: HubState, user: User, source: Source): string | undefined {
  if (isAdministrator(user)) return undefined;
  const { index, rights } = state;
  const { id, owner } = source;
  // The ledger can trail an edit, so what the leader is about to place counts too.
  const uids = new Set([...index.ledgers.clusters(id), ...place(state, source).chosen.map(({ uid }) => uid)]);
  const keys = new Set([...index.ledgers.entries(id).keys(), ...(index.selections.get(id)?.wanted.keys() ?? [])]);
  const clusters = [...uids].flatMap((uid) => index.clusters.get(uid) ?? []);
  return firstDenial(clusters, (cluster) =>
    firstDenial(keys, (key) => {
      // These are the objects that would in fact be removed. It lets go of any other.
      const isOwners = !rights.denial(owner, 'delete', key, cluster);
      return isOwners || isOnlyHolder(index, key, cluster) ? rights.denial(user, 'delete', key, cluster) : undefined;
    }),
  );
}
