import type { Binding, Difference, ObjectKey, Receipt, Room } from '@umbra/api';
import { OBJECTS, type Cached } from '@umbra/apiserver';
import type { User } from '@umbra/kube';
import type { Shortfall } from '@umbra/placement';

// The storage schema: what the hub keeps beside API objects. Every later release must be able to read these forms.

/** The store's contents, as far as decisions read them. The watch cache is one, and a plan lays another over it. */
export interface StoreView {
  get<T>(key: string): Cached<T> | undefined;
  list<T>(collection: string): Iterable<Cached<T>>;
  collections(): Iterable<string>;
}

export const KIND = {
  subscription: 'Subscription.apps.clusternet.io',
  localization: 'Localization.apps.clusternet.io',
  globalization: 'Globalization.apps.clusternet.io',
  cluster: 'Cluster.umbra.dev',
  grant: 'Grant.umbra.dev',
  token: 'Token.umbra.dev',
  interpreter: 'Interpreter.umbra.dev',
  delivery: 'Delivery.umbra.dev',
  revision: 'Revision.umbra.dev',
  plan: 'Plan.umbra.dev',
  signingRequest: 'CertificateSigningRequest.certificates.k8s.io',
  event: 'Event',
  definition: 'CustomResourceDefinition.apiextensions.k8s.io',
} as const;

const SERVED_BY_HUB = new Set<string>([
  ...Object.values(KIND).filter((groupKind) => groupKind !== KIND.definition),
  'Event.events.k8s.io',
  'Lease.coordination.k8s.io',
  'SelfSubjectReview.authentication.k8s.io',
  'SelfSubjectAccessReview.authorization.k8s.io',
  'SelfSubjectRulesReview.authorization.k8s.io',
]);

export function isTemplateKind(groupKind: string): boolean {
  return !SERVED_BY_HUB.has(groupKind);
}

export const storedKey = (key: ObjectKey): string => OBJECTS + key;

/** A cluster's place in a ledger. While it has no `state`, the cluster is sent the ledger's objects. */
export type ClusterBinding = {
  /** When it came to be in this state, in epoch milliseconds. */
  since: number;
  /**
   * Set once the cluster is no longer chosen. `awaiting` waits for someone to approve the removal, `retiring` for the
   * clusters that replace it to be ready, and `leaving` for its agent to confirm that the objects are gone.
   */
  state?: 'awaiting' | 'retiring' | 'leaving';
  /** It leaves although it is eligible, because others were chosen. */
  displaced?: boolean;
};

export type Rollout = {
  /** Names the content that is being rolled out. */
  digest: string;
  /** The clusters that may have it. Empty once it is done. */
  released: string[];
  wave: number;
  waves: number;
  done: boolean;
  healthySince?: number;
};

/** The clusters that one Subscription has sent to. The objects are in its entries, one record each. */
export type Ledger = {
  /** The `changedAt` of the Subscription that this was decided for. While they differ, the ledger is out of date. */
  basis: number;
  /** The cluster bindings, by cluster UID. */
  seats: Record<string, ClusterBinding>;
  shortfall?: Shortfall;
  /** Names the removal that waits for approval, so that approving it cannot approve a later one. */
  approval?: string;
  /** Clusters that were failed over, and are not chosen again until the Subscription changes. */
  failedOver?: string[];
  /** The clusters that have left in the current run of departures, and when the last did. */
  departures?: { clusters: string[]; at: number };
  rollout?: Rollout;
};

/** Says that an object may be in the clusters of a ledger. It is written before the object is sent. */
export type LedgerEntry = {
  apiVersion: string;
  since: number;
  /** The template that it is a dependency of. */
  via?: ObjectKey;
  /** The template's `on-remove` annotation, and who wrote it, kept for when the template is gone. */
  onRemove?: { policy: 'Delete' | 'Keep'; writer: User };
  /** When the leader found it no longer wanted. */
  removeAt?: number;
  division?: { total: number; shares: Record<string, number>; unplaced: number };
};

export const LEDGERS = 'ledgers';
export const ENTRIES = 'entries';
export const ledgerKey = (sourceId: string): string => `${LEDGERS}/${sourceId}`;
export const entryKey = (sourceId: string, key: ObjectKey): string => `${ENTRIES}/${sourceId}/${key}`;

export function parseEntryKey(stored: string): { sourceId: string; key: ObjectKey } {
  const at = stored.indexOf('/', ENTRIES.length + 1);
  return { sourceId: stored.slice(ENTRIES.length + 1, at), key: stored.slice(at + 1) };
}

/** The object stays a string until someone reads it, which takes a fraction of the memory. */
export type StoredReport = Omit<Receipt, 'key'> & { object?: string };
export type StoredBound = { version: string; bindings: Binding[]; object: string };

export const REPORTS = 'reports:';
export const BOUND = 'bound:';
export const reportKey = (key: ObjectKey, clusterUid: string): string => `${REPORTS}${key}/${clusterUid}`;
export const boundKey = (key: ObjectKey, clusterUid: string): string => `${BOUND}${key}/${clusterUid}`;

/** Reads the key of a report or of a bound resource. */
export function parseReportKey(stored: string): { key: ObjectKey; clusterUid: string } {
  const at = stored.lastIndexOf('/');
  return { key: stored.slice(stored.indexOf(':') + 1, at), clusterUid: stored.slice(at + 1) };
}

export type Capacity = { nodes: Room[] };
export const CAPACITY = 'capacity';
export const capacityKey = (clusterUid: string): string => `${CAPACITY}/${clusterUid}`;

export type Differences = { differences: Difference[]; total: number; challenge?: string };
export const DIFFERENCES = 'differences';
export const differencesKey = (clusterUid: string): string => `${DIFFERENCES}/${clusterUid}`;

/** One lease for a replica and for all the clusters that are connected to it. */
export type ReplicaLease = { url?: string; renewedAt: number; clusters: string[] };
export const REPLICAS = 'replicas';

export const LEADER_KEY = 'system/leader';
/** Everything under this prefix is encrypted at rest. */
export const HUB_SECRETS = 'secrets/';
export const AUTHORITY_KEY = `${HUB_SECRETS}authority`;
