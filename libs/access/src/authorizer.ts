import type { Grant, PolicyRule } from '@umbra/api';
import { matchesLabelSelector, type Labels, type User } from '@umbra/kube';
import { isAdministrator } from './identity.js';
import { ruleAllows, type Action } from './policy.js';
import { HUB_ROLES, KUBERNETES_ROLES } from './roles.js';

/** Where something is asked for. */
export type Place = {
  /** The empty string for a cluster-scoped kind or for all namespaces. */
  namespace: string;
  /** With no cluster, the question is about the hub itself. */
  cluster?: { labels: Labels };
  /** Through the proxy, in that cluster. */
  live?: boolean;
};

export type Right = { grant: Grant; rules: PolicyRule[] };

const EVERYTHING: PolicyRule = { verbs: ['*'], apiGroups: ['*'], resources: ['*'] };

function reaches({ spec }: Grant, { cluster, live }: Omit<Place, 'namespace'>): boolean {
  if (live && !spec.proxy) return false;
  return !cluster || (spec.clusterSelector !== undefined && matchesLabelSelector(spec.clusterSelector, cluster.labels));
}

function covers(grant: Grant, place: Place): boolean {
  const { namespaces } = grant.spec;
  return (namespaces.includes('*') || namespaces.includes(place.namespace)) && reaches(grant, place);
}

const endOf = ({ spec }: Grant): number => (spec.expiresAt ? Date.parse(spec.expiresAt) : Infinity);

/** Such as `Group/developers`: those whom a Grant is for, and those as whom a user can have one. */
export const subjectsOf = ({ spec }: Grant): Set<string> =>
  new Set(spec.subjects.map(({ kind, name }) => `${kind}/${name}`));
export const subjectsOfUser = ({ name, groups }: User): string[] => [
  `User/${name}`,
  ...groups.map((group) => `Group/${group}`),
];

export const isInForce = (grant: Grant, now: number): boolean =>
  endOf(grant) > now && !grant.metadata.deletionTimestamp;

/** Decides from the Grants in force at one moment. One Grant must match action, namespace and cluster together. */
export class Authorizer {
  /** No later than when the first of the Grants expires. This must then be made anew. */
  readonly validUntil: number;
  readonly #bySubject: Map<string, readonly Right[]>;
  readonly #byUser = new WeakMap<User, Right[]>();

  /** With `earlier`, it has that one's Grants too, but for those `withdrawn`. If it has no others, the two share them. */
  constructor(
    grants: readonly Grant[],
    now: number,
    earlier?: { authorizer: Authorizer; withdrawn: readonly Grant[] },
  ) {
    const isAlike = earlier?.withdrawn.length === 0 && grants.length === 0;
    const bySubject = isAlike ? earlier.authorizer.#bySubject : new Map(earlier && earlier.authorizer.#bySubject);
    for (const gone of earlier?.withdrawn ?? []) {
      for (const subject of subjectsOf(gone)) {
        const left = bySubject.get(subject)?.filter(({ grant }) => grant.metadata.name !== gone.metadata.name) ?? [];
        if (left.length > 0) bySubject.set(subject, left);
        else bySubject.delete(subject);
      }
    }
    this.validUntil = earlier?.authorizer.validUntil ?? Infinity;
    for (const grant of grants) {
      if (!isInForce(grant, now)) continue;
      this.validUntil = Math.min(this.validUntil, endOf(grant));
      const { role, rules = [] } = grant.spec;
      const right = { grant, rules: [...(role ? [...KUBERNETES_ROLES[role], ...HUB_ROLES[role]] : []), ...rules] };
      for (const subject of subjectsOf(grant)) bySubject.set(subject, (bySubject.get(subject) ?? []).concat(right));
    }
    this.#bySubject = bySubject;
  }

  grantsInForce(): Set<Grant> {
    return new Set([...this.#bySubject.values()].flat().map(({ grant }) => grant));
  }

  /** Every answer below that rests on a Grant comes from this. */
  rightsOf(user: User): Right[] {
    let rights = this.#byUser.get(user);
    if (!rights) {
      rights = [...new Set(subjectsOfUser(user).flatMap((subject) => this.#bySubject.get(subject) ?? []))];
      this.#byUser.set(user, rights);
    }
    return rights;
  }

  allows(user: User, action: Action, place: Place): boolean {
    if (isAdministrator(user)) return true;
    return this.rightsOf(user).some(
      ({ grant, rules }) => covers(grant, place) && rules.some((rule) => ruleAllows(rule, action)),
    );
  }

  /** Whether any Grant at all is for this cluster. */
  reaches(user: User, place: Omit<Place, 'namespace'>): boolean {
    return isAdministrator(user) || this.rightsOf(user).some(({ grant }) => reaches(grant, place));
  }

  rulesAt(user: User, place: Place): PolicyRule[] {
    if (isAdministrator(user)) return [EVERYTHING];
    return this.rightsOf(user).flatMap(({ grant, rules }) => (covers(grant, place) ? rules : []));
  }

  /** Whether the user has the role `admin` here, or rules that allow everything. */
  administers(user: User, place: Place): boolean {
    if (this.allows(user, { verb: '*', group: '*', resource: '*', subresource: '', name: '' }, place)) return true;
    return this.rightsOf(user).some(({ grant }) => grant.spec.role === 'admin' && covers(grant, place));
  }
}
