import type { CallOptions, Client } from '@umbra/client';
import { holds, textAt, textsAt } from '@umbra/interpreter';
import { formatLabelSelector, groupKindOf, objectOrEmpty, valueAt, type KubeObject, type Labels } from '@umbra/kube';
import { podCause } from './pod-cause.js';

type Reader = { cluster: Client; call: CallOptions };
type Diagnosis = (object: KubeObject, reader: Reader) => Promise<string | undefined>;

/** How much of a cluster one diagnosis reads. Nothing of it is kept. */
const MOST = { podsInPage: 50, pages: 10, events: 100, claims: 3 };

const createdAt = (object: KubeObject): string => object.metadata.creationTimestamp ?? '';

const happenedAt = (event: KubeObject): string =>
  textAt(event, 'series.lastObservedTime') ?? textAt(event, 'lastTimestamp') ?? createdAt(event);

async function latestEvent(
  { metadata: { uid, namespace } }: KubeObject,
  { cluster, call }: Reader,
  ...selectors: string[]
): Promise<KubeObject | undefined> {
  const fieldSelector = [`involvedObject.uid=${uid}`, ...selectors].join();
  const events = { apiVersion: 'v1', kind: 'Event', namespace };
  for await (const { items } of cluster.pages(events, { fieldSelector, limit: MOST.events, ...call }))
    return items.sort((a, b) => happenedAt(a).localeCompare(happenedAt(b))).at(-1);
  return undefined;
}

/** The latest of the warnings about an object, or of its Events with one reason, unless it came before `since`. */
async function eventCause(
  object: KubeObject,
  reader: Reader,
  { reason, since = '' }: { reason?: string; since?: string } = {},
): Promise<string | undefined> {
  const event = await latestEvent(object, reader, reason ? `reason=${reason}` : 'type=Warning');
  return event && happenedAt(event) >= since ? `${textAt(event, 'reason')}: ${textAt(event, 'message')}` : undefined;
}

/** Only its latest Event tells a claim that waits for a pod, as it should, from one that nothing will bind. */
export async function eventReasonOf(object: KubeObject, reader: Reader): Promise<string | undefined> {
  if (groupKindOf(object) !== 'PersistentVolumeClaim') return undefined;
  return textAt(await latestEvent(object, reader), 'reason')?.slice(0, 64);
}

/** A provisioner that is absent raises no warning. The controller that waits for it says so in a plain Event. */
const ofClaim: Diagnosis = async (claim, reader) =>
  (await eventCause(claim, reader)) ??
  (textAt(claim, 'spec.volumeName')
    ? undefined
    : ((await eventCause(claim, reader, { reason: 'ExternalProvisioning' })) ??
      eventCause(claim, reader, { reason: 'FailedBinding' })));

/** A pod that has no node may be waiting for a claim, which then has the better reason. */
async function claimCause(pod: KubeObject, reader: Reader): Promise<string | undefined> {
  if (textAt(pod, 'spec.nodeName')) return undefined;
  const { namespace } = pod.metadata;
  for (const name of textsAt(pod, 'spec.volumes.*.persistentVolumeClaim.claimName').slice(0, MOST.claims)) {
    const claims = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace };
    const { items } = await reader.cluster.list(claims, { fieldSelector: `metadata.name=${name}`, ...reader.call });
    const cause = items[0] && textAt(items[0], 'status.phase') !== 'Bound' && (await ofClaim(items[0], reader));
    if (cause) return `the claim ${name} is not bound: ${cause}`;
  }
  return undefined;
}

/** A volume that cannot be mounted and a probe that fails show only in Events. */
const ofPod: Diagnosis = async (pod, reader) => {
  const since = textAt(pod, 'status.startTime');
  return (await claimCause(pod, reader)) ?? podCause(pod) ?? eventCause(pod, reader, { since });
};

const ofWorkload: Diagnosis = async (workload, reader) => {
  const selector = objectOrEmpty(valueAt(workload, ['spec', 'selector']));
  const isPlainMap = workload.kind === 'ReplicationController';
  const labelSelector = formatLabelSelector(isPlainMap ? { matchLabels: selector as Labels } : selector);
  if (labelSelector === '') return undefined;
  const pods = { apiVersion: 'v1', kind: 'Pod', namespace: workload.metadata.namespace };
  const listing = { labelSelector, fieldSelector: 'status.phase!=Succeeded', limit: MOST.podsInPage, ...reader.call };
  // A pod that says what is wrong comes before one that is only not ready, and a newer one before an older.
  const rank = (pod: KubeObject): string => `${podCause(pod) ? 1 : 0} ${createdAt(pod)} ${pod.metadata.name}`;
  let worst: KubeObject | undefined;
  let [newest, pages] = ['', 0];
  for await (const { items } of reader.cluster.pages(pods, listing)) {
    for (const pod of items) {
      if (createdAt(pod) > newest) newest = createdAt(pod);
      if (!pod.metadata.deletionTimestamp && !holds(pod, 'Ready') && (!worst || rank(pod) > rank(worst))) worst = pod;
    }
    if (++pages === MOST.pages) break;
  }
  // A quota or Pod Security refuses a pod outright. That is over once a later pod has been admitted.
  return (
    (worst && (await ofPod(worst, reader))) ?? eventCause(workload, reader, { reason: 'FailedCreate', since: newest })
  );
};

const ofWarnings: Diagnosis = (object, reader) => eventCause(object, reader);

/** The kinds whose trouble does not show in their own status, and where to look for it. */
const DIAGNOSES = new Map<string, Diagnosis>([
  ['Pod', ofPod],
  ['PersistentVolumeClaim', ofClaim],
  ['Service', ofWarnings],
  ...[
    'Deployment.apps',
    'ReplicaSet.apps',
    'StatefulSet.apps',
    'DaemonSet.apps',
    'Job.batch',
    'ReplicationController',
  ].map((groupKind): [string, Diagnosis] => [groupKind, ofWorkload]),
]);

export const diagnosisFor = (object: KubeObject): Diagnosis | undefined => DIAGNOSES.get(groupKindOf(object));
