import { arrayOrEmpty, objectOrEmpty } from '../json.js';
import { valueAt, type Json, type JsonObject, type KubeObject } from '../object.js';
import type { TypeRules } from '../schema.js';
import { invalidValue } from '../status.js';
import { fixed, type Family } from './family.js';
import { validateCounts } from './workloads.js';

const DEFAULT_CPU_PERCENT = 80;

function cpuMetric(side: 'target' | 'current', averageUtilization: Json | undefined): Json[] | undefined {
  if (averageUtilization === undefined) return undefined;
  const type = side === 'target' ? 'Utilization' : undefined;
  return [{ type: 'Resource', resource: { name: 'cpu', [side]: { type, averageUtilization } } }];
}

function cpuPercent(side: 'target' | 'current', metrics: Json | undefined): Json | undefined {
  const cpu = arrayOrEmpty(metrics).find((metric) => valueAt(metric, ['resource', 'name']) === 'cpu');
  return valueAt(cpu, ['resource', side, 'averageUtilization']);
}

function toV2(object: KubeObject): KubeObject {
  const { targetCPUUtilizationPercentage: target, ...spec } = objectOrEmpty(object.spec);
  const { currentCPUUtilizationPercentage: current, ...status } = objectOrEmpty(object.status);
  return {
    ...object,
    apiVersion: 'autoscaling/v2',
    spec: { metrics: cpuMetric('target', target), ...spec },
    status: object.status && { currentMetrics: cpuMetric('current', current), ...status },
  };
}

function toV1(object: KubeObject): KubeObject {
  const { metrics, behavior, ...spec } = objectOrEmpty(object.spec);
  const { currentMetrics, conditions, ...status } = objectOrEmpty(object.status);
  return {
    ...object,
    apiVersion: 'autoscaling/v1',
    spec: { targetCPUUtilizationPercentage: cpuPercent('target', metrics), ...spec },
    status: object.status && { currentCPUUtilizationPercentage: cpuPercent('current', currentMetrics), ...status },
  };
}

function autoscaler(defaults: JsonObject): TypeRules {
  return {
    ...fixed({ minReplicas: 1, ...defaults }),
    validate: ({ minReplicas, maxReplicas }, field) =>
      Number(maxReplicas) >= Math.max(1, Number(minReplicas))
        ? []
        : [invalidValue(`${field}.maxReplicas`, maxReplicas, 'must be at least 1, and at least `minReplicas`')],
  };
}

export function autoscalingFamily(): Family {
  return {
    kinds: {
      'autoscaling/v1/HorizontalPodAutoscaler': { convert: toV1 },
      'autoscaling/v2/HorizontalPodAutoscaler': { convert: toV2 },
    },
    types: {
      'autoscaling.v1.HorizontalPodAutoscalerSpec': autoscaler({ targetCPUUtilizationPercentage: DEFAULT_CPU_PERCENT }),
      'autoscaling.v2.HorizontalPodAutoscalerSpec': autoscaler({ metrics: cpuMetric('target', DEFAULT_CPU_PERCENT) }),
      'autoscaling.v1.ScaleSpec': { validate: (spec, field) => validateCounts(spec, ['replicas'], field) },
    },
  };
}
