import { ageOf, valueAt, type Condition, type KubeObject } from '@umbra/kube';
import { annotations, type ClusterWritten, type Path, type WrittenField } from '../exported/cluster-written.js';
import {
  allHealthy,
  column,
  counters,
  failureAmong,
  least,
  most,
  statusTotals,
  textColumn,
  times,
  total,
  totalColumn,
} from '../fleet-terms.js';
import { atRest, explanationOf, failed, HEALTHY, progressing, type Health } from '../health/health.js';
import { conditionOf, holds, numberAt, valuesAt } from '../read.js';
import type { Aggregate, Target, Traits } from '../traits.js';
import { containerColumns } from './workloads.js';

const completions = (job: KubeObject): number => numberAt(job, 'spec.completions', 1);

/** Kueue keeps a Job with this label suspended until its turn comes. */
const QUEUE_LABEL = 'kueue.x-k8s.io/queue-name';

const isSuspended = (object: KubeObject): boolean => valueAt(object, ['spec', 'suspend']) === true;

function jobHealth(live: KubeObject): Health {
  const failure = conditionOf(live, 'Failed');
  if (failure?.status === 'True') return failed(failure.reason, explanationOf(failure));
  if (holds(live, 'Complete')) return HEALTHY;
  if (isSuspended(live) && live.metadata.labels?.[QUEUE_LABEL]) return progressing('Queued');
  const stopped = isSuspended(live)
    ? holds(live, 'Suspended')
    : numberAt(live, 'spec.parallelism', 1) === 0 && numberAt(live, 'status.active') === 0;
  return stopped ? atRest('Suspended') : progressing('Running', explanationOf(conditionOf(live, 'FailureTarget')));
}

function aggregateJob(_template: KubeObject, targets: readonly Target[]): Aggregate {
  const failure = failureAmong(targets);
  const allHold = (...types: string[]): boolean =>
    allHealthy(targets) && targets.every(({ live }) => types.some((type) => holds(live, type)));
  const complete = allHold('Complete');
  const conditions: Condition[] = [];
  if (failure) conditions.push({ type: 'Failed', status: 'True', ...failure });
  if (complete) conditions.push({ type: 'Complete', status: 'True', reason: 'CompletionsReached' });
  else if (allHold('Complete', 'Suspended'))
    conditions.push({ type: 'Suspended', status: 'True', reason: 'JobSuspended' });
  const started = times(targets, 'startTime');
  return {
    status: {
      active: most(counters(targets, 'active')),
      succeeded: least(counters(targets, 'succeeded')),
      failed: most(counters(targets, 'failed')),
      // Tools take a Job with a start time to be under way.
      startTime: started.length === targets.length ? started[0] : undefined,
      completionTime: complete ? times(targets, 'completionTime').at(-1) : undefined,
      conditions,
    },
  };
}

function aggregateCronJob(_template: KubeObject, targets: readonly Target[]): Aggregate {
  const successes = times(targets, 'lastSuccessfulTime');
  const lastSuccessfulTime = successes.length === targets.length ? successes[0] : undefined;
  return { status: { lastScheduleTime: times(targets, 'lastScheduleTime').at(-1), lastSuccessfulTime } };
}

const UID_LABELS = ['batch.kubernetes.io/controller-uid', 'controller-uid'];
const NAME_LABELS = ['batch.kubernetes.io/job-name', 'job-name'];
const POD_LABELS = ['spec', 'template', 'metadata', 'labels'];

const labelsAt = (parent: Path, keys: string[]): Path[] => keys.map((key) => [...parent, key]);
const UID_PATHS = [...labelsAt(['spec', 'selector', 'matchLabels'], UID_LABELS), ...labelsAt(POD_LABELS, UID_LABELS)];

/** The API server makes a Job's selector from its UID, labels it and its pods to match, and refuses any other UID. */
const generated = (path: Path): WrittenField => ({
  path,
  evidence: UID_PATHS.map((beside) => ({ beside })),
  only: (_value, job) => valueAt(job, ['spec', 'manualSelector']) !== true,
});

const writtenToJob: ClusterWritten = {
  fields: [
    ...annotations('batch.kubernetes.io/job-tracking', 'batch.kubernetes.io/cronjob-scheduled-timestamp'),
    ...[
      ...UID_PATHS,
      ...labelsAt(POD_LABELS, NAME_LABELS),
      ...labelsAt(['metadata', 'labels'], [...UID_LABELS, ...NAME_LABELS]),
    ].map(generated),
  ],
};

export const batch: Record<string, Traits> = {
  'Job.batch': {
    podSpecPaths: ['spec.template.spec'],
    health: jobHealth,
    clusterWritten: writtenToJob,
    sampled: ['spec.completions'],
    aggregate: aggregateJob,
    totals: (live) => ({ completions: completions(live), ...statusTotals(live, ['active', 'succeeded', 'failed']) }),
    runsOnce: {
      finished: (live) => holds(live, 'Complete') || holds(live, 'Failed'),
      expires: (job) => valueAt(job, ['spec', 'ttlSecondsAfterFinished']) !== undefined,
    },
    columns: [
      column(
        'Status',
        'Whether it runs, or how it ended.',
        (job) =>
          ['Failed', 'Complete', 'Suspended'].find((type) => holds(job, type)) ??
          (valueAt(job, ['status', 'startTime']) ? 'Running' : 'Pending'),
      ),
      column(
        'Completions',
        'Pods that succeeded and that must, over all clusters.',
        (job, summary) =>
          `${total(job, summary, 'succeeded')}/${summary?.totals ? total(job, summary, 'completions') : completions(job)}`,
      ),
      ...containerColumns('spec.template.spec'),
    ],
  },
  'CronJob.batch': {
    podSpecPaths: ['spec.jobTemplate.spec.template.spec'],
    health: (live) => (isSuspended(live) ? atRest('Suspended') : HEALTHY),
    aggregate: aggregateCronJob,
    totals: (live) => ({ running: valuesAt(live, 'status.active.*').length }),
    columns: [
      textColumn('Schedule', 'spec.schedule'),
      column('Suspend', 'Whether it is suspended.', (object) => (isSuspended(object) ? 'True' : 'False')),
      { ...totalColumn('Active', 'running'), description: 'Running Jobs, over all clusters.' },
      column('Last Schedule', 'The time since any cluster last started one.', (object) => {
        const time = valueAt(object, ['status', 'lastScheduleTime']);
        return time ? ageOf(time) : '<none>';
      }),
    ],
  },
};
