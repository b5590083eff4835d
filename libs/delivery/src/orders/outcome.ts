import { parseKey, type ObjectKey } from '@umbra/api';
import type { Cached } from '@umbra/apiserver';
import { traitsOf } from '@umbra/interpreter';
import type { ClusterInfo } from '@umbra/placement';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Source, Template } from '../index/source.js';
import type { History } from '../revisions/history.js';
import type { Snapshot } from '../revisions/snapshot.js';
import { reportKey, type ClusterBinding, type Ledger, type LedgerEntry, type StoredReport } from '../schema.js';
import type { DeliveryState } from '../state.js';
import type { Rendered, Variation } from './render.js';

export type WaitReason =
  | 'Pending'
  | 'Paused'
  | 'Forbidden'
  | 'OverrideFailed'
  | 'WaitingForWave'
  | 'WaitingForDependency'
  | 'WaitingForPhase'
  | 'WaitingForConfiguration'
  | 'Frozen'
  | 'RolledBack'
  | 'AwaitingApproval'
  | 'FailingOver'
  | 'Draining'
  | 'StillNeeded';

/** Why a cluster is not ordered to have an object as the hub has it. */
export type Wait = {
  reason: WaitReason;
  message: string;
  /** The object itself could go, but what uses it is held. */
  inherited?: boolean;
};

/**
 * How much an intent counts where sources disagree, from most to least. A source that may not send an object has no
 * say: its hold counts only if nobody else speaks, so that the object is still reported.
 */
export const SAYS = ['pause', 'want', 'keep', 'remove', 'none'] as const;
export type Say = (typeof SAYS)[number];

/** One version of an object that may go to a cluster. */
export type Sendable = {
  template: Template;
  variation: Variation;
  rendered: Rendered;
  requires?: ObjectKey;
  /** The Revision that it is taken from, unless it is the head's. */
  revision?: number;
};

/** What one source says about one object in one cluster. */
export type Outcome = {
  say: Say;
  /** Whether the source's head has the object, and the cluster is chosen. */
  wanted: boolean;
  /** With an apply, it says why this is an earlier version. */
  wait?: Wait;
  /** The cluster's Revision has another version of it than the head. */
  isBehind?: boolean;
  /** Whether another report of the object from this cluster could change it. */
  followsReport?: boolean;
  /** A change is due, and waits at a gate. A report of any other object could open that. */
  isGated?: boolean;
  /** It is a hook that has run. Whatever has become of it since is no problem. */
  isSettled?: boolean;
  /** It is a hook, and the leader deletes one of its name that Helm has left. */
  replacesFound?: boolean;
  /** Only a check needs it. */
  isForCheck?: boolean;
} & (
  | ({ action: 'apply'; adopt: boolean } & Sendable)
  /** The object is reported, and neither changed nor put back. `rendered` is what the head would send. */
  | { action: 'hold'; wait: Wait; rendered?: Rendered }
  /** `between` are the Revisions that the cluster moves from and to. */
  | { action: 'remove'; markedAt: number; onRemove?: 'Delete' | 'Keep'; between?: [from: number, to: number] }
  /** The source has nothing to remove, or no right to, and just lets go. */
  | { action: 'release' }
);

export type Intent = Outcome & { source: Source; apiVersion: string };

/** One source, object and cluster, with what the source's ledger and history say of them. */
export type Case = DeliveryState & {
  source: Source;
  key: ObjectKey;
  cluster: ClusterInfo;
  ledger: Ledger;
  entry: LedgerEntry;
  binding: ClusterBinding;
  history: History;
  head: Snapshot;
};

export const PENDING: Wait = { reason: 'Pending', message: 'the leader has yet to place the latest change' };
export const UNRECORDED: Wait = { reason: 'Pending', message: 'the Revision with the latest change has yet to be cut' };
export const PAUSED: Wait = { reason: 'Paused', message: 'the Subscription is paused' };

export function pauses({ subscription: { spec }, deleting }: Source, cluster: ClusterInfo): boolean {
  return !deleting && (spec.paused === true || spec.pausedClusters?.includes(cluster.name) === true);
}

export const isPaused = ({ source, cluster, assume }: Case): boolean => !assume?.resumed && pauses(source, cluster);

/** Whether an order to remove an object deletes it, unless the live object says otherwise. */
export function deletes(key: ObjectKey, onRemove: string | undefined): boolean {
  return onRemove === 'Delete' || (onRemove !== 'Keep' && !traitsOf(parseKey(key).groupKind).holdsData);
}

export function reportOf(index: DeliveryIndex, key: ObjectKey, cluster: ClusterInfo): Cached<StoredReport> | undefined {
  return index.stored.get<StoredReport>(reportKey(key, cluster.uid));
}

/** The digest of the last version that a cluster was seen to be given, unless it has been removed since. */
export function runningDigest({ index, cluster }: Pick<Case, 'index' | 'cluster'>, key: ObjectKey): string | undefined {
  const report = reportOf(index, key, cluster)?.value;
  return report?.state === 'Removed' ? undefined : report?.digest || report?.lastDigest;
}
