import { describeKey, type DeliveryStatus, type ObjectKey } from '@umbra/api';
import type { Condition } from '@umbra/kube';
import type { IndexedCluster } from '../index/clusters.js';
import type { ClusterBinding } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus, type Problem } from './object-status.js';

const MAX_PROBLEMS = 20;

const DEPARTING = {
  awaiting: { reason: 'AwaitingApproval', message: 'The removal waits for `kubectl umbra approve`.' },
  retiring: { reason: 'FailingOver', message: 'The objects are removed once their replacements are ready.' },
  leaving: { reason: 'Removing', message: 'The cluster has yet to confirm that the objects are removed.' },
};

const severity = ({ stuck, applied, reason }: Problem): number =>
  (stuck ? 4 : 0) + (applied ? 0 : 2) + (reason === 'Pending' ? 0 : 1);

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
  }));
  return { conditions, problems: problems.slice(0, MAX_PROBLEMS) };
}

export function activeStatus(
  cluster: IndexedCluster,
  objects: number,
  found: ReadonlyMap<ObjectKey, Problem> | undefined,
): DeliveryStatus {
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
  return {
    conditions: [{ type: 'Scheduled', status: 'True', reason: 'Scheduled' }, applied, ready],
    objects,
    applied: objects - unapplied.length,
    ready: objects - problems.length,
    problems: problems.slice(0, MAX_PROBLEMS).map(([object, { reason, message }]) => ({ object, reason, message })),
  };
}
