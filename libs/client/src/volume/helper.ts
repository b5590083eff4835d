import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, messageOf, StatusError, type KubeObject } from '@umbra/kube';
import type { Client } from '../client.js';
import type { CallOptions } from '../types.js';
import { VolumeError } from './errors.js';
import { HELPER_MOUNT, helperJob, LEASE_SECONDS, type HelperPlan } from './helper-job.js';
import { whileInTouch } from './in-touch.js';
import type { Pod } from './pods.js';
import type { Mount } from './run-script.js';

const START_TIMEOUT_MS = 120_000;
const POLL_MS = { first: 100, longest: 1000 };
const DELETE_TIMEOUT_MS = 20_000;
/** The reasons of a waiting container that more waiting will not mend. */
const HOPELESS = /^(ImagePullBackOff|ErrImageNeverPull|InvalidImageName|CreateContainer(Config)?Error)$/;

type JobRef = { apiVersion: string; kind: string; namespace: string; name: string };

/** Starts a pod that mounts the claim, does the work in it, and deletes it whatever happens. */
export async function withHelper<T>(
  client: Client,
  plan: HelperPlan,
  signal: AbortSignal,
  work: (mount: Mount) => Promise<T>,
): Promise<T> {
  // The name is ours, so that the Job can be deleted even if the answer to its creation is lost.
  const name = `umbra-volume-${randomBytes(5).toString('hex')}`;
  const job = { apiVersion: 'batch/v1', kind: 'Job', namespace: plan.claim.metadata.namespace ?? '', name };
  const started = performance.now();
  const renew = (options: CallOptions): Promise<unknown> => {
    const activeDeadlineSeconds = Math.ceil((performance.now() - started) / 1000) + LEASE_SECONDS;
    return client.patch(job, { spec: { activeDeadlineSeconds } }, options);
  };
  signal.throwIfAborted();
  plan.options.onStatus?.('starting a helper pod');
  let wasRefused = false;
  try {
    // This is not aborted, or the deletion might overtake it.
    await client.create(helperJob(name, plan)).catch((error: unknown) => {
      if (!(error instanceof StatusError) || error.code >= 500) throw error;
      wasRefused = true;
      const message = `no running pod can reach the files, and a helper was refused: ${error.message}`;
      throw new StatusError(error.code, error.reason, message, error.details);
    });
    return await whileInTouch(renew, signal, async (signal) => {
      const pod = { namespace: job.namespace, name: await runningPodOf(client, job, plan, signal) };
      return work({ client, pod, ...HELPER_MOUNT, signal });
    });
  } finally {
    if (!wasRefused) await deleteHelper(client, job, plan);
  }
}

/** It waits for the pod to go, since a volume that is still mounted may be denied to the next pod, or keep its owner. */
async function deleteHelper(client: Client, job: JobRef, { options }: HelperPlan): Promise<void> {
  const signal = AbortSignal.timeout(DELETE_TIMEOUT_MS);
  options.onStatus?.('deleting the helper pod');
  try {
    await client.delete(job, { propagationPolicy: 'Background', signal });
    while (await podOf(client, job, signal)) await sleep(POLL_MS.first * 2);
  } catch (error) {
    if (!hasCode(error, 404))
      options.onWarning?.(`Job ${job.name} or its pod may remain until the cluster deletes it: ${messageOf(error)}`);
  }
}

async function podOf(client: Client, { namespace, name }: JobRef, signal: AbortSignal): Promise<Pod | undefined> {
  const labelSelector = `batch.kubernetes.io/job-name=${name}`;
  return (await client.list<Pod>({ apiVersion: 'v1', kind: 'Pod', namespace }, { labelSelector, signal })).items[0];
}

async function runningPodOf(client: Client, job: JobRef, plan: HelperPlan, signal: AbortSignal): Promise<string> {
  const { startTimeoutMs = START_TIMEOUT_MS, onStatus } = plan.options;
  const deadline = performance.now() + startTimeoutMs;
  const failure = (problem: string): Error => new VolumeError('CannotMount', `the helper pod ${problem}`);
  let seen: Pod | undefined;
  for (let pauseMs = POLL_MS.first; ; pauseMs = Math.min(pauseMs * 1.2, POLL_MS.longest)) {
    await sleep(pauseMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    const pod = await podOf(client, job, signal);
    const { running, waiting, terminated } = pod?.status?.containerStatuses?.[0]?.state ?? {};
    if (pod && running) return pod.metadata.name;
    const isOver = terminated !== undefined || pod?.status?.phase === 'Failed' || (seen !== undefined && !pod);
    seen = pod ?? seen;
    const warning = await lastWarning(client, job.namespace, seen?.metadata.name ?? job.name, signal);
    const cause = terminated?.message ?? waiting?.message ?? pod?.status?.message ?? warning;
    if (isOver) throw failure(`ended at once${cause ? `: ${cause}` : ''}. Its image needs sh and sleep`);
    if (!pod && warning) throw failure(`was refused: ${warning}`);
    if (HOPELESS.test(waiting?.reason ?? '')) throw failure(`cannot start: ${cause ?? waiting?.reason}`);
    if (cause) onStatus?.(`waiting for the helper pod: ${cause}`);
    if (performance.now() < deadline) continue;
    // The scheduler only says that a claim is unbound. The claim's own Events say why.
    const ofClaim = await lastWarning(client, job.namespace, plan.claim.metadata.name, signal);
    const causes = [cause, ofClaim].filter(Boolean).join('; ');
    throw failure(`did not start in ${startTimeoutMs / 1000} s${causes && `: ${causes}`}`);
  }
}

/** A user who may not read Events only learns less. */
async function lastWarning(
  client: Client,
  namespace: string,
  name: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const fieldSelector = `type=Warning,involvedObject.name=${name}`;
  try {
    const events = { apiVersion: 'v1', kind: 'Event', namespace };
    const { items } = await client.list<KubeObject & { message?: string }>(events, { fieldSelector, signal });
    return items.at(-1)?.message;
  } catch (error) {
    if (hasCode(error, 403)) return undefined;
    throw error;
  }
}
