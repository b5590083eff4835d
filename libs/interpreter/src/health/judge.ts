import { groupKindOf, valueAt, type KubeObject } from '@umbra/kube';
import { traitsOf } from '../families/index.js';
import { conditionOf, holds, textsAt } from '../read.js';
import {
  atRest,
  explanationOf,
  failed,
  HEALTHY,
  NOT_OBSERVED,
  progressing,
  withCause,
  type Health,
  type Surroundings,
} from './health.js';
import { healthByRules, isStale, isSuspended } from './status-rules.js';

function hasObservedGeneration(live: KubeObject): boolean {
  const written = valueAt(live, ['status', 'observedGeneration']);
  // Argo Rollouts writes the number as a string.
  const observed = typeof written === 'string' && /^\d+$/.test(written) ? Number(written) : written;
  if (typeof observed !== 'number') return !traitsOf(groupKindOf(live)).observesGeneration;
  return observed >= (live.metadata.generation ?? 0);
}

/** Whether a live object's controller has seen its latest spec, as far as its status tells, or is not meant to look. */
export function isObserved(live: KubeObject): boolean {
  return hasObservedGeneration(live) || isSuspended(traitsOf(groupKindOf(live)).statusRules, live);
}

/** What holds before any rule is asked, a user's included: the object is being deleted, or its status is out of date. */
export function unsettled(live: KubeObject): Health | undefined {
  // A finished Job is last seen as its TTL deletes it, and that is how it stays.
  if (live.metadata.deletionTimestamp && !traitsOf(groupKindOf(live)).runsOnce?.finished(live)) {
    const finalizers = textsAt(live, 'metadata.finalizers.*').join(', ');
    return progressing('Terminating', finalizers && `it is being deleted, and waits for ${finalizers}`);
  }
  if (isObserved(live)) return undefined;
  // Some controllers, such as Flux's, move `observedGeneration` only on success, so their errors show only here.
  return withCause(NOT_OBSERVED, traitsOf(groupKindOf(live)).health ? undefined : bundledHealth(live, {}).cause);
}

/** A kind that has no rule is healthy unless it has a `Ready` condition that says otherwise. */
function healthByReady(live: KubeObject): Health {
  const ready = conditionOf(live, 'Ready');
  if (isStale(ready, live)) return NOT_OBSERVED;
  return (ready?.status ?? 'True') === 'True' ? HEALTHY : progressing('NotReady', explanationOf(ready));
}

/** The health of a settled object: by the conditions that kstatus defines for every kind, and then by its kind's rule. */
export function bundledHealth(live: KubeObject, surroundings: Surroundings): Health {
  const traits = traitsOf(groupKindOf(live));
  const { statusRules } = traits;
  if (isSuspended(statusRules, live))
    return hasObservedGeneration(live) ? atRest('Suspended') : { ...atRest('Suspended'), stale: true };
  if (holds(live, 'Stalled')) {
    const stalled = conditionOf(live, 'Stalled');
    return isStale(stalled, live) ? NOT_OBSERVED : failed(stalled?.reason ?? 'Stalled', explanationOf(stalled));
  }
  const own =
    traits.health?.(live, surroundings) ?? (statusRules ? healthByRules(statusRules, live) : healthByReady(live));
  if (!holds(live, 'Reconciling') || own.state === 'Failed' || own.stale) return own;
  // A controller that is retrying says only that in `Reconciling`, and gives the error in `Ready`.
  const cause = conditionOf(live, 'Ready')?.status === 'False' ? own.cause : undefined;
  return withCause(progressing('Reconciling'), cause ?? explanationOf(conditionOf(live, 'Reconciling')));
}
