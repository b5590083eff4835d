import { describeKey, type Subscription, type WaveStatus } from '@umbra/api';
import type { Delivery } from '@umbra/client/portable';
import { conditionOf } from './kinds.js';
import type { RevisionProgress } from './revision-progress.js';
import { verdictOf, type Verdict } from './rollout-verdict.js';

export interface ClusterRow extends RevisionProgress {
  name: string;
  wave?: string;
  /** `Healthy`, or the reason why it is not. */
  health: string;
  cause?: string;
}

export interface RolloutView extends Verdict {
  name: string;
  /** The newest Revision. */
  revision?: number;
  waves: WaveStatus[];
  clusters: ClusterRow[];
}

/** The cluster is as it should be until its wave goes on, and the wave says when that is. */
const IN_LINE = ['WaitingForWave', 'RolledBack'];

/** What happens at a wave's `until`. */
export const WAVE_TIMES: Partial<Record<WaveStatus['state'], string>> = {
  Soaking: 'The soak ends',
  WaitingForWindow: 'It opens',
  Updating: 'It fails',
  Checking: 'It fails',
};

export function rolloutOf(subscription: Subscription, deliveries: Delivery[]): RolloutView {
  const { metadata, status: { revision, waves = [] } = {} } = subscription;
  const position = ({ wave }: ClusterRow): number => waves.findIndex(({ name }) => name === wave);
  const clusters = deliveries
    .map((delivery) => clusterRow(delivery, waves))
    .sort((a, b) => position(a) - position(b) || a.name.localeCompare(b.name));
  return { name: `${metadata.namespace}/${metadata.name}`, revision, ...verdictOf(subscription), waves, clusters };
}

export function clusterRow(delivery: Delivery, waves: WaveStatus[]): ClusterRow {
  const { cluster: name } = delivery.spec;
  const { wave, revision, currentRevision, problems: [problem] = [] } = delivery.status ?? {};
  const { reason = 'Pending', message } = conditionOf(delivery, 'Ready') ?? {};
  const isWell = reason === 'Healthy' || (IN_LINE.includes(reason) && revision === currentRevision);
  const row = { name, wave, revision, currentRevision };
  // A failed check shows only in the wave.
  const hasFailed = waves.some(({ failed }) => failed?.includes(name));
  if (isWell) return { ...row, health: hasFailed ? 'Failed' : revision === undefined ? 'Waiting' : 'Healthy' };
  const cause =
    problem?.reason === reason ? [describeKey(problem.object), problem.message].filter(Boolean).join(': ') : message;
  return { ...row, health: reason, cause };
}
