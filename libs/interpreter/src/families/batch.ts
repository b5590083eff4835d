import { ageOf, valueAt, type Condition, type KubeObject } from '@umbra/kube';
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
import { failed, HEALTHY, progressing } from '../health/health.js';
import { conditionOf, holds, numberAt, valuesAt } from '../read.js';
import type { Aggregate, Target, Traits } from '../traits.js';
import { containerColumns } from './workloads.js';

const completions = (job: KubeObject): number => numberAt(job, 'spec.completions', 1);

function aggregateJob(_template: KubeObject, targets: readonly Target[]): Aggregate {
  const failure = failureAmong(targets);
  const complete = allHealthy(targets);
  const conditions: Condition[] = [];
  if (failure) conditions.push({ type: 'Failed', status: 'True', ...failure });
  if (complete) conditions.push({ type: 'Complete', status: 'True', reason: 'CompletionsReached' });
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

export const batch: Record<string, Traits> = {
  'Job.batch': {
    podSpecPaths: ['spec.template.spec'],
    health: (live) => {
      if (holds(live, 'Failed')) return failed(conditionOf(live, 'Failed')?.reason);
      return holds(live, 'Complete') ? HEALTHY : progressing('Running');
    },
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
        'How it ended.',
        (job) =>
          ['Failed', 'Complete'].find((type) => holds(job, type)) ??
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
    aggregate: aggregateCronJob,
    totals: (live) => ({ running: valuesAt(live, 'status.active.*').length }),
    columns: [
      textColumn('Schedule', 'spec.schedule'),
      column('Suspend', 'Whether it is suspended.', (object) =>
        valueAt(object, ['spec', 'suspend']) ? 'True' : 'False',
      ),
      { ...totalColumn('Active', 'running'), description: 'Running Jobs, over all clusters.' },
      column('Last Schedule', 'The time since any cluster last started one.', (object) => {
        const time = valueAt(object, ['status', 'lastScheduleTime']);
        return time ? ageOf(time) : '<none>';
      }),
    ],
  },
};
