import { AGENT_NAMESPACE, describeKey, keyOf, parseKey, type Grant, type ObjectKey } from '@umbra/api';
import { collectionOf, recordKey, type ObjectRecord } from '@umbra/apiserver';
import {
  KIND,
  type AccessSource,
  type Beside,
  type Clearance,
  type DeliveryIndex,
  type DeliveryState,
  type Operation,
  type Rights,
  type RightsSince,
  type Source,
} from '@umbra/delivery';
import type { KubeObject, User } from '@umbra/kube';
import type { ClusterInfo } from '@umbra/placement';
import { Authorizer, isInForce, type Right } from './authorizer.js';
import { checkEscalation, type Escalation } from './escalation.js';
import { accessSourceOf, administratorsSource, lapsedAccessSource } from './grant-rbac.js';
import { isAdministrator } from './identity.js';
import { ANY_SOURCE, Judged } from './judged.js';
import type { Action } from './policy.js';

/** The state that a running hub decides from, with rights that can also answer the gate's questions. */
export type HubState = DeliveryState<FleetRights>;

const VERBS = { write: ['create', 'patch'], delete: ['delete'] };

/** Only administrators deliver to the agent's namespace and to Kubernetes' own. */
export function isProtected(namespace: string): boolean {
  return namespace === AGENT_NAMESPACE || namespace.startsWith('kube-');
}

export function readRights(index: DeliveryIndex, now: number, since?: RightsSince<FleetRights>): FleetRights {
  return new FleetRights(index, now, since);
}

/** All the stored Grants, or those with these names. */
function storedGrants({ stored }: DeliveryIndex, names?: readonly string[]): Grant[] {
  const records = names
    ? names.flatMap((name) => stored.get<ObjectRecord<Grant>>(recordKey(KIND.grant, '', name)) ?? [])
    : stored.list<ObjectRecord<Grant>>(collectionOf(KIND.grant));
  return Array.from(records, ({ value }) => value.object);
}

/** It outlasts the rights, which are made anew for each change of a Grant. */
const judgedIn = new WeakMap<DeliveryIndex, Judged>();

/** An `Authorizer` of the stored Grants, which also answers delivery's questions about objects in clusters. */
export class FleetRights extends Authorizer implements Rights {
  readonly #index: DeliveryIndex;
  readonly #now: number;
  readonly #judged: Judged;
  /** The source whose decisions the questions are for. A request's are for none, which is null. */
  readonly #askedFor: string | null;
  /** One table for these rights and for all their views. */
  #views = new Map<string | null, FleetRights>();

  constructor(
    index: DeliveryIndex,
    now: number,
    since?: RightsSince<FleetRights>,
    askedFor: string | null = ANY_SOURCE,
  ) {
    const withdrawn = [...(since?.changed.values() ?? [])].flatMap((grant) => grant ?? []);
    super(
      storedGrants(index, since && [...since.changed.keys()]),
      now,
      since && { authorizer: since.rights, withdrawn },
    );
    this.#index = index;
    this.#now = now;
    this.#askedFor = askedFor;
    judgedIn.set(index, (this.#judged = judgedIn.get(index) ?? new Judged()));
  }

  about({ id }: Source): FleetRights {
    const outer = this.#askedFor;
    if (outer !== null && outer !== ANY_SOURCE && outer !== id) this.#judged.noteSource(outer, id);
    return this.#view(id);
  }

  /** The same rights, for answering a request. Nothing is kept of such an answer, so no later Grant need mend it. */
  forRequests(): FleetRights {
    return this.#view(null);
  }

  sourcesRestingOn(grants: readonly Grant[]): ReadonlySet<string> | 'all' {
    return this.#judged.restingOn(grants);
  }

  forget(sourceId: string): void {
    this.#judged.forget(sourceId);
  }

  override rightsOf(user: User): Right[] {
    if (this.#askedFor !== null) this.#judged.noteUser(this.#askedFor, user);
    return super.rightsOf(user);
  }

  accessSources(names?: readonly string[]): Map<string, AccessSource> {
    const sources = new Map(names ? [] : [['', administratorsSource()]]);
    for (const grant of storedGrants(this.#index, names)) {
      const source = isInForce(grant, this.#now) && accessSourceOf(grant);
      if (source) sources.set(grant.metadata.name, source);
    }
    return sources;
  }

  lapsedSource(id: string): Source | undefined {
    return lapsedAccessSource(id);
  }

  denial(user: User, operation: Operation, key: ObjectKey, cluster?: ClusterInfo): string | undefined {
    if (isAdministrator(user)) return undefined;
    const { action, namespace } = this.#requestFor(key);
    if (isProtected(namespace)) return `only administrators deliver to the namespace ${namespace}`;
    return VERBS[operation].every((verb) => this.allows(user, { ...action, verb }, { namespace, cluster }))
      ? undefined
      : `no Grant lets ${user.name} ${operation} ${describeKey(key).replace(/[/ ]$/, '')} ${cluster ? `in ${cluster.name}` : 'on the hub'}`;
  }

  mayRead(user: User, key: ObjectKey, cluster?: ClusterInfo, verb = 'get'): boolean {
    const { action, namespace } = this.#requestFor(key);
    return this.allows(user, { ...action, verb }, { namespace, cluster });
  }

  clearance(users: readonly User[], object: KubeObject, cluster?: ClusterInfo, beside?: Beside): Clearance {
    const cleared: Clearance = {};
    for (const user of users) {
      if (isAdministrator(user)) continue;
      const cannotWrite = this.denial(user, 'write', keyOf(object), cluster);
      if (cannotWrite) return { denial: cannotWrite };
      const { denial, restsOn } = this.escalation(user, object, cluster, beside);
      if (denial) return { denial };
      cleared.requires ??= restsOn;
    }
    return cleared;
  }

  /** Whether a role or binding would hand out more than the user holds in a cluster or, with none, on the hub. */
  escalation(user: User, object: KubeObject, cluster?: ClusterInfo, beside?: Beside): Escalation {
    if (isAdministrator(user)) return {};
    return checkEscalation(object, {
      authorizer: this,
      user,
      place: { namespace: object.metadata.namespace ?? '', cluster },
      template: (key) => beside?.(key) ?? this.#index.templates.get(key)?.object,
    });
  }

  #view(askedFor: string | null): FleetRights {
    if (askedFor === this.#askedFor) return this;
    let view = this.#views.get(askedFor);
    if (!view) {
      view = new FleetRights(this.#index, this.#now, { rights: this, changed: new Map() }, askedFor);
      view.#views = this.#views.set(askedFor, view);
    }
    return view;
  }

  /** A Namespace counts as being in itself. A kind that is not defined yet is covered only by a rule for every resource. */
  #requestFor(key: ObjectKey): { action: Omit<Action, 'verb'>; namespace: string } {
    const { groupKind, group, namespace, name } = parseKey(key);
    const action = { group, resource: this.#index.kinds.byGroupKind(groupKind)?.plural ?? '*', subresource: '', name };
    return { action, namespace: groupKind === 'Namespace' ? name : namespace };
  }
}
