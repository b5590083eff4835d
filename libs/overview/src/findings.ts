import { ANNOTATION, type Explanation } from '@umbra/api';
import { valueAt, type KubeObject } from '@umbra/kube';
import { conditionOf } from './kinds.js';

export type Finding = Explanation['clusters'][number]['findings'][number];

/** The reasons for which a template is not sent to a cluster at all. */
const PASSED_BY = ['NoSubscription', 'NotSelected', 'Tainted', 'NotChosen', 'NotWanted', 'FailedOver'];

export type Readiness = { health?: string; message?: string };

/** With several Subscriptions, one that delivers the object counts for more than one that passes the cluster by. */
export function mainFinding(findings: Finding[]): Finding | undefined {
  return findings.find(({ reason }) => reason === 'Ready') ?? findings.find(isDelivered) ?? findings[0];
}

export function isDelivered({ reason }: Finding): boolean {
  return !PASSED_BY.includes(reason);
}

export function readinessOf(object: KubeObject): Readiness {
  const condition = conditionOf(object, 'Ready');
  if (!condition) return {};
  return condition.status === 'True'
    ? { health: 'Ready' }
    : { health: condition.reason ?? 'NotReady', message: condition.message };
}

/** How a bound resource stands, by its phase or its Ready condition. */
export function boundReadiness(object: KubeObject): Readiness {
  const phase = valueAt(object, ['status', 'phase']);
  const staleSince = object.metadata.annotations?.[ANNOTATION.staleSince];
  const { health } = readinessOf(object);
  return {
    // A pod can be Running and yet not ready.
    health: typeof phase === 'string' && !(phase === 'Running' && health) ? phase : health,
    message: staleSince && `as of ${staleSince}`,
  };
}
