import type { Grant, PolicyRule } from '@umbra/api';
import { matchesLabelSelector, type Labels, type User } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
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

/** Decides from the Grants in force at one moment. One Grant must match action, namespace and cluster together. */
export class Authorizer {
  /** When the first of the Grants expires, and this must be made anew. */
  readonly validUntil: number;
  readonly grants: Grant[];
  readonly #bySubject = new Map<string, Right[]>();
  readonly #byUser = new LRUCache<User, Right[]>({ max: 10_000 });

  constructor(grants: Iterable<Grant>, now: number) {
    const endOf = ({ spec }: Grant): number => (spec.expiresAt ? Date.parse(spec.expiresAt) : Infinity);
    this.grants = [...grants].filter((grant) => endOf(grant) > now && !grant.metadata.deletionTimestamp);
    this.validUntil = this.grants.reduce((first, grant) => Math.min(first, endOf(grant)), Infinity);
    for (const grant of this.grants) {
      const { role, rules = [], subjects } = grant.spec;
      const right = { grant, rules: [...(role ? [...KUBERNETES_ROLES[role], ...HUB_ROLES[role]] : []), ...rules] };
      for (const { kind, name } of subjects)
        this.#bySubject.set(`${kind}/${name}`, [...(this.#bySubject.get(`${kind}/${name}`) ?? []), right]);
    }
  }

  rightsOf(user: User): Right[] {
    let rights = this.#byUser.get(user);
    if (!rights) {
      const subjects = [`User/${user.name}`, ...user.groups.map((group) => `Group/${group}`)];
      rights = [...new Set(subjects.flatMap((subject) => this.#bySubject.get(subject) ?? []))];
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
