import type { User } from '@umbra/kube';

export const MASTERS = 'system:masters';
export const AUTHENTICATED = 'system:authenticated';

/** The hub's own controllers. */
export const HUB_USER: User = { name: 'system:umbra', groups: [MASTERS] };

/** A caller, and what their credential is good for. */
export type Identity = { user: User; /** In epoch milliseconds. */ expiresAt: number } & (
  | {
      type: 'person';
      /** The UID and name of the Token, if they logged in with one. */ token?: { uid: string; name: string };
    }
  | { type: 'joiner'; token: { uid: string; name: string } }
  | { type: 'agent'; clusterUid: string; joinKey: string }
  | { type: 'replica' }
);

export function isAdministrator(user: User): boolean {
  return user.groups.includes(MASTERS);
}

/** Why a user or group name cannot be used. A name goes into headers, which would trim or choke on some. */
export function nameError(name: string): string | undefined {
  if (name.startsWith('system:')) return "names that start with 'system:' are reserved";
  if (name === '' || name.length > 256) return 'must have 1 to 256 characters';
  return /\p{Cc}|\p{Cs}|^\s|\s$/u.test(name)
    ? 'must have no control characters, and no space at either end'
    : undefined;
}

export type Subject = { commonName: string; organizations: string[] };

const AGENT_PREFIX = 'system:cluster:';
const JOIN_PREFIX = 'system:join:';
export const REPLICA_SUBJECT: Subject = { commonName: 'system:replica', organizations: [] };

export function agentSubject(clusterUid: string, joinKey: string): Subject {
  return { commonName: AGENT_PREFIX + clusterUid, organizations: [JOIN_PREFIX + joinKey] };
}

/** Who a certificate that the hub signed stands for. */
export function identityOfSubject({ commonName, organizations }: Subject, expiresAt: number): Identity {
  const user = { name: commonName, groups: [AUTHENTICATED] };
  if (commonName === REPLICA_SUBJECT.commonName) return { type: 'replica', user, expiresAt };
  if (!commonName.startsWith(AGENT_PREFIX))
    return { type: 'person', user: { ...user, groups: [...organizations, AUTHENTICATED] }, expiresAt };
  const joinKey = organizations[0]?.slice(JOIN_PREFIX.length) ?? '';
  return { type: 'agent', user, expiresAt, clusterUid: commonName.slice(AGENT_PREFIX.length), joinKey };
}
