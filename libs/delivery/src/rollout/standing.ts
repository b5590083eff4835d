import { describeKey, type ObjectKey } from '@umbra/api';
import type { ClusterInfo } from '@umbra/placement';
import type { Source } from '../index/source.js';
import { pauses } from '../orders/outcome.js';
import type { WaveProgress } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus, type Problem } from '../status/object-status.js';
import { Check } from './check.js';
import type { RolloutStep } from './rollout-step.js';

/** How one cluster stands towards the Revision of its wave. */
export type Standing = {
  cluster: ClusterInfo;
  /**
   * `behind` has yet to be moved to it, and `ahead` has a later one from another wave. `blocked` waits for a Subscription
   * that it depends on. `away` is offline, frozen or paused.
   */
  state: 'behind' | 'ahead' | 'away' | 'updating' | 'blocked' | 'checking' | 'healthy' | 'failed';
  /** A reason and an object. It quotes nothing that the cluster said, since all who read the Subscription see it. */
  cause?: string;
  unhealthySince?: number;
  /** When it fails, if it is not healthy by then. */
  failsAt?: number;
  /** It has failed for want of a right, which an undo would not mend. */
  isForbidden?: boolean;
};

/** A refusal can pass: a definition or a webhook may be on its way. */
const GRACE_MS = 30_000;

type Found = { key: ObjectKey; problem: Problem };

const weight = ({ problem: { stuck, reason } }: Found): number =>
  stuck ? 3 : reason === 'WaitingForDependency' ? 2 : Number(!reason.startsWith('WaitingFor'));

type Judging = DeliveryState & { source: Source };

/** What is worst in a cluster, at the Revision that the stored ledger pins it to. */
export function problemAtPin(step: Judging, cluster: ClusterInfo, revision: number): Found | undefined {
  const { id, subscription } = step.source;
  const found = step.index.inCluster.get(cluster.uid, `problem ${id} ${revision}`, () =>
    worstIn(step, cluster, revision),
  );
  // A Subscription that this one depends on can stop being Ready with no news of any order.
  return found && subscription.spec.dependsOn ? worstIn(step, cluster, revision) : found;
}

/** Judges one cluster of a rollout now, so that the next step, which must judge all at one instant, finds it done. */
export function judgeAhead(state: DeliveryState, source: Source, clusterUid: string): void {
  const cluster = state.index.clusters.get(clusterUid);
  const revision = state.index.ledgers.get(source.id)?.seats[clusterUid]?.revision;
  if (cluster && revision) problemAtPin({ ...state, source }, cluster, revision);
}

function worstIn(step: Judging, cluster: ClusterInfo, revision: number): Found | undefined {
  const { index, rights, now, source } = step;
  const state = { index, rights: rights.about(source), now, assume: { atPin: true } };
  const found = [...index.histories.of(source.id).templatesAt(revision).keys()].flatMap((key) => {
    const status = new ObjectStatus(state, key, cluster);
    const problem = status.problemFor(source.id);
    // A check's claim may not bind until the check runs.
    return problem && !(problem.applied && status.decision.ruling?.isForCheck) ? { key, problem } : [];
  });
  return found.sort((a, b) => weight(b) - weight(a) || (a.key < b.key ? -1 : 1))[0];
}

/** Why a cluster takes no change at all. */
export function absenceOf(
  { index, source }: RolloutStep,
  cluster: ClusterInfo,
): 'frozen' | 'offline' | 'paused' | undefined {
  const { frozen, downSince } = index.clusters.get(cluster.uid) ?? {};
  if (frozen) return 'frozen';
  if (downSince !== undefined) return 'offline';
  return pauses(source, cluster) ? 'paused' : undefined;
}

function unwell(
  step: RolloutStep,
  progress: WaveProgress,
  cluster: ClusterInfo,
  found: Found | undefined,
  state: Standing['state'],
): Standing {
  const { now, spec } = step;
  const { stuck, reason } = found?.problem ?? {};
  const cause = found && `${reason} (${describeKey(found.key)})`;
  const limitMs = Math.min(stuck ? GRACE_MS : Infinity, (spec.progressDeadlineSeconds ?? Infinity) * 1000);
  if (limitMs === Infinity) return { cluster, state, cause };
  const unhealthySince = progress.unhealthySince?.[cluster.uid] ?? now;
  const failsAt = unhealthySince + limitMs;
  if (now < failsAt) return { cluster, state, cause, unhealthySince, failsAt };
  const late = `not healthy within ${spec.progressDeadlineSeconds}s${cause ? `: ${cause}` : ''}`;
  return { cluster, state: 'failed', cause: stuck ? cause : late, unhealthySince, isForbidden: reason === 'Forbidden' };
}

/** Judges a cluster. Once it is healthy, this also starts the wave's check there. */
export function standingOf(
  step: RolloutStep,
  progress: WaveProgress,
  cluster: ClusterInfo,
  check: Check | undefined,
): Standing {
  const { revision = 0 } = progress;
  const pin = step.seats[cluster.uid]?.revision ?? 0;
  if (pin > revision) return { cluster, state: 'ahead' };
  const absence = absenceOf(step, cluster);
  const away: Standing = { cluster, state: 'away', cause: absence };
  // Reports are about the pin that is stored, so one that was set in this step cannot be judged yet.
  const isOrdered = pin === revision && step.previous?.seats[cluster.uid]?.revision === revision;
  if (absence && (absence !== 'paused' || !isOrdered)) return away;
  if (pin < revision) return { cluster, state: 'behind' };
  if (!isOrdered) return unwell(step, progress, cluster, undefined, 'updating');
  const found = problemAtPin(step, cluster, revision);
  if (absence && (found || check?.hasCompleted(cluster) === false)) return away;
  if (found?.problem.reason === 'WaitingForDependency')
    return { cluster, state: 'blocked', cause: found.problem.message };
  if (found) return unwell(step, progress, cluster, found, 'updating');
  const problem = check?.runIn(cluster);
  return check && problem
    ? unwell(step, progress, cluster, { key: check.key, problem }, 'checking')
    : { cluster, state: 'healthy' };
}
