import { afterAll, beforeAll, expect, it } from 'vitest';
import {
  applyAll,
  deployment,
  find,
  inClusters,
  manifest,
  mintToken,
  podTemplate,
  reaches,
  startAgent,
  startFleet,
  subscription,
  until,
} from '../harness/index.js';
import { Sender } from './sender.js';

let fleet, hub, c1, c2, sender;

const job = (name, script = 'true') =>
  manifest('batch/v1', 'Job', `default/${name}`, {
    spec: { template: podTemplate(name, { script, pod: { restartPolicy: 'Never' } }) },
  });

/** These clusters have no node, so this ends the Job's pod as a kubelet would. Gives the Job's UID. */
async function finish(cluster, object, earlierUid?) {
  const uid = await until('the Job', async () => {
    const found = (await find(cluster, object))?.metadata.uid;
    return found !== earlierUid && found;
  });
  const pods = () => cluster.client.list({ apiVersion: 'v1', kind: 'Pod' }, { labelSelector: `controller-uid=${uid}` });
  const pod = await until('its pod', async () => (await pods()).items[0]);
  await cluster.client.patch(pod, { status: { phase: 'Succeeded' } }, { subresource: 'status' });
  await reaches(cluster, object, 'Complete');
  return uid;
}

beforeAll(async () => {
  fleet = await startFleet({ clusters: { c1: { wave: 'first' }, c2: {} } });
  ({
    hub,
    clusters: [c1, c2],
  } = fleet);
  sender = new Sender(hub);
});
afterAll(() => fleet?.stop());

it('applies a divided share that leaves or reaches zero, under an autoscaler', async () => {
  const divided = deployment('default/divided');
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'divided' };
  const autoscaler = manifest('autoscaling/v2', 'HorizontalPodAutoscaler', 'default/divided', {
    spec: { scaleTargetRef, maxReplicas: 9 },
  });
  const shares = async () =>
    (await Promise.all([c1, c2].map(async ({ client }) => (await client.get(divided)).spec.replicas))).sort();
  await sender.deliver('divided', [divided, autoscaler], { schedulingStrategy: 'Dividing' });
  expect(await shares()).toEqual([0, 1]);
  await hub.client.scale(divided, 4);
  await sender.reaches('divided', 'Applied');
  // Where the workload was running, its count is the autoscaler's.
  expect(await shares()).toEqual([1, 2]);
  await hub.client.scale(divided, 0);
  await sender.reaches('divided', 'Ready');
  expect(await shares()).toEqual([0, 0]);
});

it('runs a Job that was made again while its cluster waited for a wave, when that wave comes', async () => {
  const rollout = { waves: [{ clusterSelector: { matchLabels: { wave: 'first' } } }] };
  await sender.send('waved', [job('waved')], { rollout });
  const uids = [await finish(c1, job('waved')), await finish(c2, job('waved'))];
  await sender.reaches('waved', 'Ready');

  await hub.client.patch(subscription('default/waved', []), { spec: { rollout: { soakSeconds: 3600 } } });
  await hub.client.delete(job('waved'));
  await applyAll(hub, job('waved', 'echo again'));
  await finish(c1, job('waved'), uids[0]);
  await sender.catchUp();
  expect((await c2.client.get(job('waved'))).metadata.uid).toBe(uids[1]);
  await hub.client.patch(subscription('default/waved', []), { spec: { rollout: { soakSeconds: 0 } } });
  await finish(c2, job('waved'), uids[1]);
  await sender.reaches('waved', 'Ready');
});

it('runs a Job in a new cluster that takes the name of one where it had finished', async () => {
  await sender.send('moved', [job('moved')], inClusters('c1'));
  await finish(c1, job('moved'));
  await sender.reaches('moved', 'Ready');
  await Promise.all([c1.agent.stop(), c2.agent.stop()]);
  await hub.client.delete(manifest('umbra.dev/v1alpha1', 'Cluster', 'c2'));
  await c2.client.delete(manifest('v1', 'Secret', 'umbra-system/umbra-agent'));

  const token = await mintToken(hub, { join: { cluster: 'c1' } });
  const successor = await startAgent({ hub, cluster: c2, name: 'c1', token });
  c2.beforeStop(() => successor.stop());
  await finish(c2, job('moved'));
  await sender.reaches('moved', 'Ready');
});
