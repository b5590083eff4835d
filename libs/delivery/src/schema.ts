import type { Binding, Difference, ObjectKey, Receipt, Room, WaveStatus } from '@umbra/api';
import { OBJECTS, type Cached } from '@umbra/apiserver';
import type { Labels, User } from '@umbra/kube';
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
  override: 'Override.umbra.dev',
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

/** The kinds that change templates for some clusters, in the order in which they run. */
export const OVERRIDE_KINDS: readonly string[] = [KIND.override, KIND.globalization, KIND.localization];

const SERVED_BY_HUB = new Set<string>([
  ...Object.values(KIND).filter((groupKind) => groupKind !== KIND.definition),
  'Event.events.k8s.io',
  'Lease.coordination.k8s.io',
  'SelfSubjectReview.authentication.k8s.io',
  'SelfSubjectAccessReview.authorization.k8s.io',
  'SelfSubjectRulesReview.authorization.k8s.io',
  'SubjectAccessReview.authorization.k8s.io',
  'LocalSubjectAccessReview.authorization.k8s.io',
  'TokenReview.authentication.k8s.io',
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
  /**
   * The Revision that it is pinned to, under a rollout or after an undo. Otherwise it follows each edit at once. With 0,
   * what it runs was never recorded, and is left as it is.
   */
  revision?: number;
  /** The Revision that an undo took it back from. It is set until the cluster moves forward again. */
  undoneFrom?: number;
  /** The name of its wave, under a rollout. */
  wave?: string;
};

/** How far the latest Revision has got, counted in the waves that have clusters. */
export type Rollout = {
  revision?: number;
  wave: number;
  waves: number;
  done: boolean;
  /** Store format 1 has these in place of `revision`: a name for the content, the clusters that may have it, and its soak. */
  digest?: string;
  released?: string[];
  healthySince?: number;
};

/** Where one wave stands. Times are in epoch milliseconds. */
export type WaveProgress = {
  name: string;
  /** The Revision that its clusters are at, or on their way to. */
  revision?: number;
  /** When that entered it. */
  since: number;
  /** When the soak began. */
  healthySince?: number;
  /** By cluster UID, for those that could fail. */
  unhealthySince?: Record<string, number>;
  /** The Revision that an undo took out of it. Nothing moves until another enters. */
  undone?: number;
  /** The time of the last promotion into it that has been acted on. */
  promotedAt?: number;
  /** Its Revision was promoted by force, and so waits for no window. */
  forced?: boolean;
  status: Omit<WaveStatus, 'name' | 'revision'>;
};

/** The names of the waves that one Revision has entered and passed. With `all`, it has entered every wave that there was. */
export type Passage = { entered: string[]; passed: string[]; all?: boolean };

/** How far each Revision got. Those up to `after` came before there was a rollout, and so went everywhere. */
export type Gates = { after: number; revisions: Record<string, Passage> };

/** What was undone: the changes from the Revision `base` to the Revision `revision`. */
export type Rejection = { base: number; revision: number };

export type Undo = {
  at: number;
  by: string;
  to: number;
  /** The latest Revision at that time. */
  latest: number;
  /** One for each undo since the Subscription last moved forward. `promote --force` empties it. */
  rejections: Rejection[];
};

/** An undo that the hub made, because a Revision failed in a wave. */
export type AutomaticUndo = Undo & { revision: number; wave: string; cause: string };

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
  waves?: WaveProgress[];
  gates?: Gates;
  /** By cluster UID, under `onFailure: Undo`: the last few Revisions that it was healthy on, newest first. */
  lastHealthy?: Record<string, number[]>;
  automaticUndo?: AutomaticUndo;
  /** The time of the last undo that this takes account of. While there is a later one, the ledger is out of date. */
  undoneAt?: number;
  /** The Revision that an undo returned to, until a newer one may be sent. */
  rolledBackTo?: number;
  /** The kept Revisions that were undone, or were never sent because of an undo. */
  rejected?: number[];
};

export type RemovalPolicy = { policy: 'Delete' | 'Keep'; writer: User };

/** A workload's replicas, by cluster UID. */
export type Shares = { total: number; shares: Record<string, number>; unplaced: number };

/** One run of a wave's check: a copy of the Job `of`, as a Revision has it, under a name of its own. */
export type CheckRun = {
  of: ObjectKey;
  revision: number;
  /** The UIDs of the clusters that it was sent to, and of those in which it has completed. */
  started: string[];
  completed: string[];
  /** When it was found to be no longer needed. */
  leavingAt?: number;
};

/** Says that an object may be in the clusters of a ledger. It is written before the object is sent. */
export type LedgerEntry = {
  apiVersion: string;
  since: number;
  /** The template that it is a dependency of. */
  via?: ObjectKey;
  /** The template's `on-remove` annotation, and who wrote it, kept for when the template is gone. */
  onRemove?: RemovalPolicy;
  /** When the leader found it no longer wanted. */
  removeAt?: number;
  division?: Shares;
  /** The same for the totals of earlier Revisions, which some clusters may still run. */
  earlierDivisions?: Shares[];
  /** Set if the object is no template, but the run of a check. */
  run?: CheckRun;
  /** The object is no template, but something that one of the source's HelmCharts has rendered. */
  isRendered?: boolean;
};

export const LEDGERS = 'ledgers';
export const ENTRIES = 'entries';
export const ledgerKey = (sourceId: string): string => `${LEDGERS}/${sourceId}`;
export const entryKey = (sourceId: string, key: ObjectKey): string => `${ENTRIES}/${sourceId}/${key}`;

/** The prefixes of the records that list clusters. A large one is stored in pages, which only `PagedStore` sees. */
export const PAGED = [`${LEDGERS}/`, `${ENTRIES}/`, `${OBJECTS}${KIND.subscription}/`];

export function parseEntryKey(stored: string): { sourceId: string; key: ObjectKey } {
  const at = stored.indexOf('/', ENTRIES.length + 1);
  return { sourceId: stored.slice(ENTRIES.length + 1, at), key: stored.slice(at + 1) };
}

export type StoredReport = Omit<Receipt, 'key'> & {
  /**
   * It is stored as a string: its JSON, or else the ID of a `StoredShape` and then its own values, each after a NUL. It
   * stays text until someone reads it, which takes a fraction of the memory.
   */
  object?: string | { toString(): string; toJSON(): string };
  /** The last digest that was reported, while `digest` is empty because the object has drifted. */
  lastDigest?: string;
  /** Why a HelmChart has failed, in one word. */
  reason?: string;
};
export type StoredBound = {
  version: string;
  bindings: Binding[];
  object: string;
  /** Set when its template has been made again. Only the write matters: it shows watchers the new UID. */
  templateUid?: string;
};

export const REPORTS = 'reports:';
export const BOUND = 'bound:';
export const reportKey = (key: ObjectKey, clusterUid: string): string => `${REPORTS}${key}/${clusterUid}`;
export const boundKey = (key: ObjectKey, clusterUid: string): string => `${BOUND}${key}/${clusterUid}`;

/** Reads the key of a report or of a bound resource. */
export function parseReportKey(stored: string): { key: ObjectKey; clusterUid: string } {
  const at = stored.lastIndexOf('/');
  return { key: stored.slice(stored.indexOf(':') + 1, at), clusterUid: stored.slice(at + 1) };
}

/** What many clusters' reports of an object have in common: its JSON, with a NUL in place of each value of their own. */
export type StoredShape = { text: string; writtenAt: number };
export const SHAPES = 'report-shapes';
export const shapeKey = (id: string): string => `${SHAPES}/${id}`;
/**
 * A report may begin to refer to a shape only so soon after that was last written, and a shape that nothing refers to is
 * deleted only much later. So the two never cross, though no transaction covers them.
 */
export const SHAPE_AGE_MS = { usable: 600_000, deletable: 1_800_000 };

/** Marks an object that was left in a cluster on purpose, so that its Namespace or definition is left too. */
export const KEPT = 'kept:';
export const keptKey = (key: ObjectKey, clusterUid: string): string => `${KEPT}${clusterUid}/${key}`;

/** Says who deleted a template or an override. It is written before the delete, and counts once the object is gone. */
export type Tombstone = { uid: string; by: User; at: number; onRemove?: RemovalPolicy; relabels?: Relabel[] };
export const TOMBSTONES = 'tombstones';
export const tombstoneKey = (key: ObjectKey): string => `${TOMBSTONES}/${key}`;

/** One of the last changes to a template's labels, which can take it out of a feed. They are in its record's notes. */
export type Relabel = { by: User; at: number; from?: Labels };

export type Capacity = { nodes: Room[] };
export const CAPACITY = 'capacity';
export const capacityKey = (clusterUid: string): string => `${CAPACITY}/${clusterUid}`;

export type Differences = { differences: Difference[]; total: number; challenge?: string };
export const DIFFERENCES = 'differences';
export const differencesKey = (clusterUid: string): string => `${DIFFERENCES}/${clusterUid}`;

/** One lease for a replica and for all the clusters that are connected to it. */
export type ReplicaLease = {
  url?: string;
  renewedAt: number;
  /** The first page of their UIDs. Each further one is a record under the lease's key, with only this field. */
  clusters: string[];
  /** Those whose agents it has just sent to find another replica. They still count as connected. */
  moving?: string[];
  version?: string;
  /** The fingerprints of the encryption keys that it has, and of the one that it writes with. */
  keys?: { all: string[]; sealing: string };
};
export const REPLICAS = 'replicas';

export const LEADER_KEY = 'system/leader';
/** Everything under this prefix is encrypted at rest. */
export const HUB_SECRETS = 'secrets/';
export const AUTHORITY_KEY = `${HUB_SECRETS}authority`;
