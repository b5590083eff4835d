import { hexDigestOf, objectKey, parseKey, type ObjectKey } from '@umbra/api';
import { holds } from '@umbra/interpreter';
import type { ClusterInfo } from '@umbra/placement';
import { JOB } from '../index/feeds.js';
import type { CheckRun, WaveProgress } from '../schema.js';
import { ObjectStatus, type Problem } from '../status/object-status.js';
import type { RolloutStep } from './rollout-step.js';

/** With its suffix, a run's name stays within the 63 characters of the label that its pods get. */
const MAX_STEM = 45;

const RUNNING: Problem = { reason: 'Running', message: '', applied: true, stuck: false };

/** One wave's check of one Revision. */
export class Check {
  /** The key of the Job that runs. A new leader comes to the same one, and so repeats nothing. */
  readonly key: ObjectKey;
  readonly run: CheckRun;
  readonly #step: RolloutStep;

  constructor(step: RolloutStep, { name: wave, revision = 0, since }: WaveProgress, of: ObjectKey) {
    const { namespace, name } = parseKey(of);
    const hash = hexDigestOf(`${step.source.id} ${wave} ${since} ${name}`).slice(0, 6);
    const stem = name.slice(0, MAX_STEM).replace(/\.$/, '');
    this.key = objectKey(JOB, namespace, `${stem}-r${revision}-${hash}`);
    const { started = [], completed = [] } = step.index.ledgers.entries(step.source.id).get(this.key)?.run ?? {};
    this.run = { of, revision, started: [...started], completed: [...completed] };
    this.#step = step;
  }

  hasCompleted({ uid }: ClusterInfo): boolean {
    return this.run.completed.includes(uid);
  }

  /** Starts it in a cluster if that has not been done, and says why it has not completed there. */
  runIn(cluster: ClusterInfo): Problem | undefined {
    if (this.hasCompleted(cluster)) return undefined;
    if (!this.run.started.includes(cluster.uid)) {
      this.run.started.push(cluster.uid);
      return RUNNING;
    }
    const status = new ObjectStatus(this.#step, this.key, cluster);
    const problem = status.problemFor(this.#step.source.id);
    // A suspended Job is healthy too.
    if (problem || !holds(status.target.live, 'Complete')) return problem ?? RUNNING;
    this.run.completed.push(cluster.uid);
    return undefined;
  }
}
