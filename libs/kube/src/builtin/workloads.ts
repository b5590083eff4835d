import { unsupportedValue } from '../causes.js';
import { objectOrEmpty } from '../json.js';
import type { KindRules, ScalePaths } from '../kind.js';
import { matchesLabelSelector, validateLabelSelector } from '../label-selector.js';
import { dnsLabelRule, dnsSubdomainRule } from '../names.js';
import { isJsonObject, valueAt, type JsonObject, type Labels, type LabelSelector } from '../object.js';
import type { TypeRules } from '../schema.js';
import { invalidValue, requiredValue, type StatusCause } from '../status.js';
import { fixed, selectable, type Family } from './family.js';

export function validateCounts(value: JsonObject, counts: string[], field: string): StatusCause[] {
  return counts
    .filter((count) => Number(value[count]) < 0)
    .map((count) => invalidValue(`${field}.${count}`, value[count], 'must be greater than or equal to 0'));
}

function validateController(spec: JsonObject, field: string): StatusCause[] {
  const causes = validateCounts(spec, ['replicas', 'minReadySeconds', 'revisionHistoryLimit'], field);
  const labels = valueAt(spec, ['template', 'metadata', 'labels']) as Labels | undefined;
  const selector = spec.selector as LabelSelector | undefined;
  if (selector && Object.keys(selector.matchLabels ?? {}).length + (selector.matchExpressions?.length ?? 0) === 0) {
    causes.push(invalidValue(`${field}.selector`, selector, 'the selector may not be empty'));
  } else if (
    !selector ||
    (validateLabelSelector(selector, '').length === 0 && !matchesLabelSelector(selector, labels))
  ) {
    const detail = '`selector` does not match template `labels`';
    causes.push(invalidValue(`${field}.template.metadata.labels`, labels ?? null, detail));
  }
  const restart = valueAt(spec, ['template', 'spec', 'restartPolicy']);
  if (restart === 'Never' || restart === 'OnFailure') {
    causes.push(unsupportedValue(`${field}.template.spec.restartPolicy`, restart, ['Always']));
  }
  return causes;
}

function controller(defaults: JsonObject): TypeRules {
  return { ...fixed(defaults), validate: validateController };
}

function strategy(rollingUpdate: JsonObject): TypeRules {
  return {
    defaults: ({ type = 'RollingUpdate' }) => ({
      type: 'RollingUpdate',
      rollingUpdate: type === 'RollingUpdate' ? rollingUpdate : undefined,
    }),
  };
}

/** The selector and pod labels that an API server makes from a Job's UID. Tools take them to be there. */
function jobIdentity({ metadata, spec }: JsonObject): JsonObject {
  const { uid, name } = objectOrEmpty(metadata);
  if (!uid || valueAt(spec, ['manualSelector']) === true) return {};
  const matchLabels = { 'batch.kubernetes.io/controller-uid': uid };
  const labels = { ...matchLabels, 'batch.kubernetes.io/job-name': name, 'controller-uid': uid, 'job-name': name };
  return { selector: { matchLabels }, template: { metadata: { labels } } };
}

/** Only a Job has these; the template in a CronJob does not. */
function jobDefaults({ metadata, spec }: JsonObject): JsonObject {
  const { parallelism = 1, backoffLimitPerIndex, podFailurePolicy } = isJsonObject(spec) ? spec : {};
  return {
    spec: {
      ...jobIdentity({ metadata, spec }),
      completions: parallelism === 1 ? 1 : undefined,
      parallelism: 1,
      backoffLimit: backoffLimitPerIndex === undefined ? 6 : 2 ** 31 - 1,
      completionMode: 'NonIndexed',
      suspend: false,
      manualSelector: false,
      podReplacementPolicy: podFailurePolicy ? 'Failed' : 'TerminatingOrFailed',
    },
  };
}

function validateJob(spec: JsonObject, field: string): StatusCause[] {
  const causes = validateCounts(spec, ['parallelism', 'completions', 'backoffLimit', 'ttlSecondsAfterFinished'], field);
  if (valueAt(spec, ['template', 'spec', 'restartPolicy']) === 'Always') {
    causes.push(requiredValue(`${field}.template.spec.restartPolicy`, 'valid values: "OnFailure", "Never"'));
  }
  return causes;
}

export function workloadFamily(): Family {
  const scale: ScalePaths = {
    specReplicas: ['spec', 'replicas'],
    statusReplicas: ['status', 'replicas'],
    selector: ['spec', 'selector'],
  };
  const replicated: KindRules = { scale, selectableFields: selectable({ 'status.replicas': '0' }) };
  return {
    kinds: {
      'apps/v1/Deployment': { scale },
      'apps/v1/StatefulSet': { scale, nameRule: dnsLabelRule },
      'apps/v1/ReplicaSet': replicated,
      'v1/ReplicationController': replicated,
      'batch/v1/Job': {
        selectableFields: { 'status.successful': (job) => String(Number(valueAt(job, ['status', 'succeeded']) ?? 0)) },
      },
      'batch/v1/CronJob': {
        nameRule: (name) => (name.length > 52 ? 'must be no more than 52 characters' : dnsSubdomainRule(name)),
      },
    },
    types: {
      'apps.v1.DeploymentSpec': controller({ replicas: 1, revisionHistoryLimit: 10, progressDeadlineSeconds: 600 }),
      'apps.v1.DeploymentStrategy': strategy({ maxSurge: '25%', maxUnavailable: '25%' }),
      'apps.v1.DaemonSetSpec': controller({ revisionHistoryLimit: 10 }),
      'apps.v1.DaemonSetUpdateStrategy': strategy({ maxSurge: 0, maxUnavailable: 1 }),
      'apps.v1.ReplicaSetSpec': controller({ replicas: 1 }),
      'apps.v1.StatefulSetSpec': controller({
        replicas: 1,
        revisionHistoryLimit: 10,
        podManagementPolicy: 'OrderedReady',
        persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' },
      }),
      'apps.v1.StatefulSetUpdateStrategy': strategy({ partition: 0 }),
      'core.v1.ReplicationControllerSpec': {
        defaults: (spec) => ({ selector: valueAt(spec, ['template', 'metadata', 'labels']) }),
        validate: (spec, field) => validateCounts(spec, ['replicas'], field),
      },
      'batch.v1.Job': { defaults: jobDefaults },
      'batch.v1.JobSpec': { validate: validateJob },
      'batch.v1.PodFailurePolicyOnPodConditionsPattern': fixed({ status: 'True' }),
      'batch.v1.CronJobSpec': fixed({
        concurrencyPolicy: 'Allow',
        suspend: false,
        successfulJobsHistoryLimit: 3,
        failedJobsHistoryLimit: 1,
      }),
      'meta.v1.LabelSelector': {
        validate: (selector, field) => validateLabelSelector(selector, field),
      },
    },
  };
}
