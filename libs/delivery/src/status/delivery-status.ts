import { describeKey, type DeliveryStatus, type ObjectKey } from '@umbra/api';
import type { Condition } from '@umbra/kube';
import type { ClusterInfo } from '@umbra/placement';
import type { IndexedCluster } from '../index/clusters.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Source } from '../index/source.js';
import { pinOf } from '../orders/intent.js';
import { pauses } from '../orders/outcome.js';
import { countObjects } from '../revisions/checks.js';
import type { ClusterBinding } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { withProgress } from './conditions.js';
import { ObjectStatus, type Problem } from './object-status.js';

const MAX_PROBLEMS = 20;

const DEPARTING = {
  awaiting: { reason: 'AwaitingApproval', message: 'The removal waits for `kubectl umbra approve`.' },
  retiring: { reason: 'FailingOver', message: 'The objects are removed once their replacements are ready.' },
  leaving: { reason: 'Removing', message: 'The cluster has yet to confirm that the objects are removed.' },
};

const severity = ({ stuck, applied, reason, behind }: Problem): number =>
  // What a phase waits for says more than that it waits.
  behind
    ? -2
    : reason === 'WaitingForPhase'
      ? -1
      : (stuck ? 4 : 0) + (applied ? 0 : 2) + (reason === 'Pending' ? 0 : 1);

function failing(type: string, worst: [ObjectKey, Problem]): Condition {
  return { type, status: 'False', reason: worst[1].reason, message: `${describeKey(worst[0])}: ${worst[1].message}` };
}

export function departingStatus(
  state: DeliveryState,
  sourceId: string,
  cluster: IndexedCluster,
  departure: NonNullable<ClusterBinding['state']>,
): DeliveryStatus {
  const keys = departure === 'leaving' ? [...state.index.ledgers.entries(sourceId).keys()] : [];
  const problems = keys.flatMap((object) => {
    const message = new ObjectStatus(state, object, cluster).removalObstacle;
    return message ? { object, reason: 'NotRemoved', message } : [];
  });
  const conditions = ['Scheduled', 'Applied', 'Ready'].map((type): Condition => ({
    type,
    status: 'False',
    ...DEPARTING[departure],
    ...(departure === 'retiring' && cluster.drain && { reason: 'Draining' }),
  }));
  return {
    observedGeneration: 1,
    conditions: withProgress(conditions, false),
    problems: problems.slice(0, MAX_PROBLEMS),
  };
}

/** The Revision of a source's head. A change that has yet to be recorded counts as the Revision that it is about to be in. */
export function headRevision(index: DeliveryIndex, source: Source): number {
  return index.histories.of(source.id).latest + Number(index.unrecorded(source).size > 0);
}

/** The Revision that a cluster is ordered to run. */
export function orderedRevision(index: DeliveryIndex, source: Source, { uid }: ClusterInfo): number | undefined {
  const binding = index.ledgers.get(source.id)?.seats[uid];
  if (!binding || binding.state) return undefined;
  return (pinOf(index, source, binding) ?? headRevision(index, source)) || undefined;
}

/** `previous` is the Delivery's stored status. */
export function activeStatus(
  { index, source, cluster }: { index: DeliveryIndex; source: Source; cluster: IndexedCluster },
  found: ReadonlyMap<ObjectKey, Problem> | undefined,
  previous: DeliveryStatus | undefined,
): DeliveryStatus {
  const wanted = index.selections.get(source.id)?.wanted;
  const objects = countObjects(index, source.id);
  const problems = [...(found ?? [])].sort((a, b) => severity(b[1]) - severity(a[1]) || (a[0] < b[0] ? -1 : 1));
  const unapplied = problems.filter(([, { applied }]) => !applied);
  const applied: Condition = unapplied[0]
    ? failing('Applied', unapplied[0])
    : { type: 'Applied', status: 'True', reason: 'Applied' };
  let ready: Condition = problems[0]
    ? failing('Ready', problems[0])
    : { type: 'Ready', status: 'True', reason: 'Healthy' };
  if (cluster.downSince !== undefined)
    ready = {
      type: 'Ready',
      status: 'Unknown',
      reason: 'ClusterNotReady',
      message: `The Cluster ${cluster.name} is not Ready.`,
    };
  const isStalled = cluster.downSince === undefined && problems.some(([, { stuck }]) => stuck);
  const isPausedHere = (pauses(source, cluster) || cluster.frozen) && problems.length > 0;
  const revision = isPausedHere ? previous?.revision : orderedRevision(index, source, cluster);
  const isWell = !isPausedHere && problems.every(([, { behind }]) => behind);
  const counted = (some: typeof problems): number => some.filter(([key]) => wanted?.has(key)).length;
  return {
    observedGeneration: 1,
    conditions: withProgress([{ type: 'Scheduled', status: 'True', reason: 'Scheduled' }, applied, ready], isStalled),
    revision,
    wave: index.ledgers.get(source.id)?.seats[cluster.uid]?.wave,
    currentRevision: (isWell && revision) || previous?.currentRevision,
    objects,
    applied: objects - counted(unapplied),
    ready: objects - counted(problems),
    problems: problems.slice(0, MAX_PROBLEMS).map(([object, { reason, message }]) => ({ object, reason, message })),
  };
}
