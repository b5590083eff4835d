import { ANNOTATION } from '@umbra/api';
import { numberAt } from '@umbra/interpreter';
import { jsonEqual, valueAt, type JsonObject, type KubeObject, type Labels } from '@umbra/kube';
import {
  historyOf,
  pack,
  unpack,
  type CurrentVersion,
  type FormerVersion,
  type Workload,
  type WorkloadHistory,
} from './notes.js';
import { hashOf, normalForm, podTemplateOf } from './pod-template.js';

export const CHANGE_CAUSE = 'kubernetes.io/change-cause';
export const REVISION_ANNOTATION = 'deployment.kubernetes.io/revision';

/** A cause that is noted is never dropped to make room, so it is kept short. */
const MAX_CAUSE_LENGTH = 1024;

/** What Kubernetes does not copy from a Deployment to its ReplicaSet, nor kubectl back again. */
const NOT_COPIED = new Set([
  ANNOTATION.lastApplied,
  REVISION_ANNOTATION,
  'deployment.kubernetes.io/revision-history',
  'deployment.kubernetes.io/desired-replicas',
  'deployment.kubernetes.io/max-replicas',
  'deprecated.deployment.rollback.to',
]);

export type Circumstances = {
  now: string;
  /** The bytes that former versions may take in the workload's record. */
  room: () => number;
};

const isDeployment = (workload: KubeObject): boolean => workload.kind === 'Deployment';
const isPaused = (workload: KubeObject): boolean =>
  isDeployment(workload) && valueAt(workload, ['spec', 'paused']) === true;
const causeOf = (workload: KubeObject): string => workload.metadata.annotations?.[CHANGE_CAUSE] ?? '';
const limitOf = (workload: KubeObject): number => numberAt(workload, 'spec.revisionHistoryLimit', 10);

/** The current version's annotations. An undo of a Deployment puts them all back; the other kinds show only a cause. */
export function annotationsOf(workload: KubeObject, { cause = causeOf(workload) }: CurrentVersion): Labels | undefined {
  const own = isDeployment(workload) ? Object.entries(workload.metadata.annotations ?? {}) : [];
  const copied = own.filter(([key]) => key !== CHANGE_CAUSE && !NOT_COPIED.has(key));
  if (cause !== '') copied.push([CHANGE_CAUSE, cause]);
  return copied.length > 0 ? Object.fromEntries(copied) : undefined;
}

/**
 * What to note as the cause of a version that had `kept` before this write. As in a cluster, a ReplicaSet takes each new
 * cause that its Deployment is given, and a ControllerRevision keeps the one that it was made with.
 */
function notedCause(workload: KubeObject, kept: string): string | undefined {
  const own = causeOf(workload);
  return own === kept || (isDeployment(workload) && own !== '') ? undefined : kept.slice(0, MAX_CAUSE_LENGTH);
}

function isSameVersion(a: JsonObject, b: JsonObject): boolean {
  return jsonEqual(a, b) || jsonEqual(normalForm(a), normalForm(b));
}

/** The current version, with the content that it needs once the workload has moved on. */
function retire(workload: KubeObject, current: CurrentVersion, until: number): FormerVersion {
  const { id, number, createdAt } = current;
  const template = podTemplateOf(workload);
  const hash = hashOf(workload, normalForm(template));
  return { id, number, createdAt, hash, template, annotations: annotationsOf(workload, current), until };
}

/** The history after a write that leaves the workload at the same version. */
function stayed(before: KubeObject, object: KubeObject, history: WorkloadHistory, room: () => number): WorkloadHistory {
  let { current, former } = history;
  current &&= { ...current, cause: notedCause(object, current.cause ?? causeOf(before)) };
  if (former && (former.ids.length > limitOf(object) || former.brotli.length > room()))
    former = pack(unpack(former).slice(0, limitOf(object)), room());
  return { latest: history.latest, current, former };
}

/** The history to store with `object`, by the rules of Kubernetes' own controllers. */
export function nextHistory(
  previous: Workload | undefined,
  object: KubeObject,
  { now, room }: Circumstances,
): WorkloadHistory {
  if (!previous) return isPaused(object) ? { latest: 0 } : historyOf({ object });
  const history = historyOf(previous);
  const { latest, current } = history;
  const template = podTemplateOf(object);
  if (isSameVersion(podTemplateOf(previous.object), template) && (current || isPaused(object)))
    return stayed(previous.object, object, history, room);

  const since = object.metadata.generation ?? 1;
  const kept = [...(current ? [retire(previous.object, current, since)] : []), ...unpack(history.former)];
  const hash = hashOf(object, normalForm(template));
  const earlier = kept.find((version) => version.hash === hash);
  const former = pack(kept.filter((version) => version !== earlier).slice(0, limitOf(object)), room());
  // A paused Deployment makes no new version, so all the edits of one pause become a single one when it is resumed.
  if (!earlier && isPaused(object)) return { latest, former };

  const number = earlier?.number === latest ? latest : latest + 1;
  const cause = earlier && notedCause(object, earlier.annotations?.[CHANGE_CAUSE] ?? '');
  return {
    latest: number,
    current: { id: earlier?.id ?? number, number, createdAt: earlier?.createdAt ?? now, since, cause },
    former,
  };
}
