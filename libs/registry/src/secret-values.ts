import { isAdministrator, type HubState } from '@umbra/access';
import { LABEL, parseKey, type ObjectKey } from '@umbra/api';
import type { IndexedCluster } from '@umbra/delivery';
import type { KubeObject, User } from '@umbra/kube';

type Withhold = <T extends { reason?: string; message?: string }>(key: ObjectKey | undefined, told: T) => T;

/** Each of these verbs shows a Secret's values. */
const READS = ['get', 'list', 'watch'];

/** The reasons whose messages the hub writes by itself. Any other may quote a patch, or a cluster's refusal of one. */
const PLAIN_REASONS = new Set([
  'Pending',
  'Paused',
  'Forbidden',
  'WaitingForWave',
  'WaitingForDependency',
  'WaitingForPhase',
  'Frozen',
  'RolledBack',
  'StillNeeded',
  'Conflict',
  'DriftCorrected',
]);

const WITHHELD = 'The detail needs the right to read the Secret.';

/**
 * Whether the key is that of a Secret which the user may not read, on the hub or in one of the clusters that `where`
 * gives. Overrides give each cluster its own values, so the right to read them in one says nothing of another.
 */
export function isHiddenSecret(
  { rights }: HubState,
  user: User,
  key: ObjectKey | undefined,
  where: () => IndexedCluster[],
): key is ObjectKey {
  if (key === undefined || parseKey(key).groupKind !== 'Secret' || isAdministrator(user)) return false;
  const mayRead = (cluster?: IndexedCluster): boolean => READS.some((verb) => rights.mayRead(user, key, cluster, verb));
  return !mayRead() || !where().every(mayRead);
}

/**
 * Gives a function that takes out a message which could quote a hidden value. `holder` is the Delivery or Event that has
 * the messages, and is labelled with their cluster. `key` is that of the object which a message is about.
 */
export function withholdingSecrets(state: HubState, user: User, holder: KubeObject): Withhold {
  const where = (): IndexedCluster[] =>
    [state.index.clusters.find(holder.metadata.labels?.[LABEL.cluster] ?? '') ?? []].flat();
  return (key, told) => {
    const isPlain = !told.message || PLAIN_REASONS.has(told.reason ?? '');
    return isPlain || !isHiddenSecret(state, user, key, where) ? told : { ...told, message: WITHHELD };
  };
}
