import type { Grant, ObjectKey } from '@umbra/api';
import type { KubeObject, User } from '@umbra/kube';
import type { ClusterInfo } from '@umbra/placement';
import type { DeliveryIndex } from './index/delivery-index.js';
import type { Source, Template } from './index/source.js';

export type Operation = 'write' | 'delete';

export type Clearance = {
  denial?: string;
  /** The role that a binding was cleared against. The agent applies the binding only once that role is Umbra's. */
  requires?: ObjectKey;
};

/** Finds what is sent with an object, such as the role that a binding names. By default, that is the hub's templates. */
export type Beside = (key: ObjectKey) => KubeObject | undefined;

/** The RBAC that one Grant puts in clusters: a source, and the templates that the hub makes for it. */
export type AccessSource = { source: Source; templates: Template[] };

/** What delivery asks about the Grants that are in force at one moment. A denial is a sentence that says why not. */
export interface Rights {
  /** No later than when the first of the Grants expires, in epoch milliseconds. */
  readonly validUntil: number;
  /** By the name of their Grant: all, with the administrators' under the empty name, or those of some Grants. */
  accessSources(names?: readonly string[]): Map<string, AccessSource>;
  /** A stand-in for the source of a Grant that has ended while its RBAC is still in clusters. */
  lapsedSource(id: string): Source | undefined;
  grantsInForce(): ReadonlySet<Grant>;
  /**
   * The same rights, for the decisions of one source, which is then known to rest on whoever is asked about. Called on
   * the rights of another source, it says that that one rests on this one too. A question that is put to rights which are
   * about no source counts for every source, so to leave this out costs time, and never safety.
   */
  about(source: Source): Rights;
  /** The sources for which these rights, or earlier ones, have been asked about someone whom one of the Grants is for. */
  sourcesRestingOn(grants: readonly Grant[]): ReadonlySet<string> | 'all';
  /** Drops what is known of the questions of a source that is gone. */
  forget(sourceId: string): void;
  /** Whether any of the user's Grants is for this cluster. */
  reaches(user: User, place: { cluster: ClusterInfo }): boolean;
  administers(user: User, place: { namespace: string; cluster: ClusterInfo }): boolean;
  /** Why a user may not have the agent write or delete an object. A key with no name stands for all of its kind. */
  denial(user: User, operation: Operation, key: ObjectKey, cluster?: ClusterInfo): string | undefined;
  /** Whether every one of these users could have written this very object in the cluster or, with none, on the hub. */
  clearance(users: readonly User[], object: KubeObject, cluster?: ClusterInfo, beside?: Beside): Clearance;
  /** Whether a user may read an object on the hub or, given a cluster, what that cluster has to say of it. */
  mayRead(user: User, key: ObjectKey, cluster?: ClusterInfo, verb?: string): boolean;
}

/** Earlier rights, and the Grants that have been written since, by name, as they were then. */
export type RightsSince<R> = { rights: R; changed: ReadonlyMap<string, Grant | undefined> };

/** Works out the rights from the Grants in an index. With `since`, it reads only those that have changed. */
export type ReadRights<R extends Rights = Rights> = (index: DeliveryIndex, now: number, since?: RightsSince<R>) => R;
