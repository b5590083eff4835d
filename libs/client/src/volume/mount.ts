import { hasCode, messageOf, StatusError, valueAt, type KubeObject } from '@umbra/kube';
import type { Client } from '../client.js';
import type { CallOptions, Ref } from '../types.js';
import { VolumeError } from './errors.js';
import { userOf, type HelperPlan } from './helper-job.js';
import { withHelper } from './helper.js';
import { whileInTouch } from './in-touch.js';
import { hasAccessMode, holdersOf, isHelper, wholeMountsIn, type Access, type Pod } from './pods.js';
import { textOfScript, type Mount } from './run-script.js';
import { PROBE } from './scripts.js';
import type { VolumeOptions } from './types.js';

/** The replicas of a workload are alike, so a few tell as much as all. */
const MAX_PROBES = 4;
const NEEDS_GROUP = Symbol();

export interface MountRequest {
  client: Client;
  claim: Ref;
  access: Access;
  options: VolumeOptions;
  signal: AbortSignal;
}

/** Does the work in a running pod that has the claim's files and the commands for them, or else in a helper. */
export async function withMount<T>(request: MountRequest, work: (mount: Mount) => Promise<T>): Promise<T> {
  const { client, access, options, signal } = request;
  const claim = await mountableClaim(request);
  const { name, namespace } = claim.metadata;
  const pods = await client.list<Pod>({ apiVersion: 'v1', kind: 'Pod', namespace }, { signal });
  const holders = holdersOf(name, pods.items);
  const wantsHelper = [options.image, options.runAs, options.fsGroup].some((each) => each !== undefined);
  const borrowed = wantsHelper ? undefined : await borrow(request, holders);
  if (borrowed) {
    const pod = { apiVersion: 'v1', kind: 'Pod', ...borrowed.pod };
    const touch = (options: CallOptions): Promise<unknown> => client.get(pod, options);
    return whileInTouch(touch, signal, (signal) => work({ ...borrowed, signal }));
  }
  const rival = holders.find((pod) => !isHelper(pod) && !pod.metadata.deletionTimestamp);
  if (rival && hasAccessMode(claim, 'ReadWriteOncePod')) {
    const problem = `claim ${name} is ReadWriteOncePod, so no helper can mount it while pod ${rival.metadata.name} does`;
    throw new VolumeError('CannotMount', problem);
  }
  return inHelper(request, { claim, holders, access, options }, work);
}

async function mountableClaim({ client, claim: ref, signal }: MountRequest): Promise<KubeObject> {
  const claim = await client.get(ref, { signal }).catch((error: unknown) => {
    if (!hasCode(error, 404) || error.details?.kind !== 'persistentvolumeclaims') throw error;
    throw new VolumeError('NoSuchClaim', `there is no claim ${ref.name} in namespace ${ref.namespace}`);
  });
  if (valueAt(claim, ['spec', 'volumeMode']) === 'Block')
    throw new VolumeError('CannotMount', `claim ${ref.name} is a raw block device, which has no files`);
  return claim;
}

async function borrow({ client, claim, access, signal }: MountRequest, holders: Pod[]): Promise<Mount | undefined> {
  const candidates = holders.flatMap((holder) => {
    const pod = { namespace: claim.namespace ?? '', name: holder.metadata.name };
    return wholeMountsIn(holder, claim.name, access).map((mount): Mount => ({ client, pod, ...mount, signal }));
  });
  for (const mount of candidates.slice(0, MAX_PROBES)) {
    try {
      await textOfScript(mount, PROBE, ['']);
      return mount;
    } catch (error) {
      if (!isUnfit(error)) throw error;
    }
  }
  return undefined;
}

/** Whether a probe failed for what is in the container, as when it has no shell, and not for the caller's rights. */
function isUnfit(error: unknown): boolean {
  return error instanceof VolumeError || (error instanceof StatusError && [400, 404, 500].includes(error.code));
}

async function inHelper<T>(request: MountRequest, plan: HelperPlan, work: (mount: Mount) => Promise<T>): Promise<T> {
  const { claim, access, options } = plan;
  if (claim.metadata.deletionTimestamp)
    throw new VolumeError('CannotMount', `claim ${claim.metadata.name} is being deleted, so no helper can mount it`);
  const result = await withHelper(request.client, plan, request.signal, async (mount) => {
    const found = await textOfScript(mount, PROBE, ['']).catch((error: unknown) => {
      throw isUnfit(error) ? new VolumeError('CannotMount', `the helper cannot work: ${messageOf(error)}`) : error;
    });
    return found === 'bare' && access === 'write' && options.fsGroup === undefined ? NEEDS_GROUP : work(mount);
  });
  if (result !== NEEDS_GROUP) return result;
  // A new disk is root's. An fsGroup opens it to us, and with no file there yet, it changes nothing that anyone needs.
  return inHelper(request, { ...plan, options: { ...options, fsGroup: userOf(plan).group } }, work);
}
