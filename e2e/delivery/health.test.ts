import { Interpreters } from '@umbra/interpreter';
import { afterAll, beforeAll, expect, it } from 'vitest';
import {
  applyAll,
  claim,
  deployment,
  find,
  manifest,
  podTemplate,
  provisionVolumes,
  reaches,
  startFleet,
  subscription,
  until,
} from '../harness/index.js';

let fleet, hub, c1;

beforeAll(async () => {
  fleet = await startFleet({ clusters: 1 });
  [hub, c1] = [fleet.hub, fleet.cluster('c1')];
  await provisionVolumes(c1);
});
afterAll(() => fleet?.stop());

async function send(object) {
  const sender = subscription(`default/${object.metadata.name}`, [object]);
  await applyAll(hub, object, sender);
  await reaches(hub, sender, 'Applied');
  return sender;
}

const reasonFor = (object) =>
  expect.poll(async () => (await hub.client.get(object, { subresource: 'why' })).clusters[0].findings[0].reason);

/** These clusters run no resizer or operator, so the test writes the status that one would. */
const setStatus = (object, status) => c1.client.patch(object, { status }, { subresource: 'status' });

it('takes a paused Deployment to be at rest, and shows that it has no pods', async () => {
  const web = deployment('default/web', { replicas: 2, spec: { paused: true } });
  await reaches(hub, await send(web), 'Ready');
  const { status } = await reaches(hub, web, 'Progressing', 'DeploymentPaused');
  expect(status).toMatchObject({ updatedReplicas: 0, availableReplicas: 0 });
  await hub.client.patch(web, { spec: { paused: false } });
  await reasonFor(web).toBe('ReplicasNotReady');
});

it('takes a suspended Job to be at rest, and not complete', async () => {
  const template = podTemplate('later', { pod: { restartPolicy: 'Never' } });
  const job = manifest('batch/v1', 'Job', 'default/later', { spec: { suspend: true, template } });
  await reaches(hub, await send(job), 'Ready');
  const { status } = await reaches(hub, job, 'Suspended');
  expect(status.conditions.map(({ type }) => type)).toEqual(['Suspended']);
});

it('shows a resize that cannot be done, on the claim and on its Subscription', async () => {
  const data = claim('default/data');
  const sender = await send(data);
  await reaches(hub, sender, 'Ready');
  const allocatedResourceStatuses = { storage: 'ControllerResizeInfeasible' };
  await setStatus(data, { allocatedResourceStatuses });
  await reasonFor(data).toBe('ControllerResizeInfeasible');
  await reaches(hub, sender, 'Ready', 'ControllerResizeInfeasible');
  await expect
    .poll(async () => (await find(hub, data)).status)
    .toMatchObject({ phase: 'Bound', allocatedResourceStatuses });
});

it('does not call a Gateway ready until a controller has accepted its latest generation', async () => {
  const group = 'gateway.networking.k8s.io';
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }];
  await hub.client.create(
    manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `gateways.${group}`, {
      metadata: { annotations: { 'api-approved.kubernetes.io': 'unapproved, for a test' } },
      spec: { group, scope: 'Namespaced', names: { kind: 'Gateway', plural: 'gateways' }, versions },
    }),
  );
  const edge = manifest(`${group}/v1`, 'Gateway', 'default/edge', { spec: { gatewayClassName: 'old' } });
  await send(edge);
  await reasonFor(edge).toBe('NotAccepted');
  const conditions = ['Accepted', 'Programmed'].map((type) => ({ type, status: 'True', observedGeneration: 1 }));
  await setStatus(edge, { conditions });
  await reasonFor(edge).toBe('Ready');
  await hub.client.patch(edge, { spec: { gatewayClassName: 'new' } });
  await reasonFor(edge).toBe('NotObserved');
});

it("tells a claim that waits for a pod from one whose class is missing, by the binder's Event", async () => {
  const lazy = { provisioner: 'example.com/disk', volumeBindingMode: 'WaitForFirstConsumer' };
  await c1.client.create(manifest('storage.k8s.io/v1', 'StorageClass', 'lazy', lazy));
  async function healthOf(storageClassName) {
    const pending = claim(`default/${storageClassName}`);
    const live = await c1.client.create({ ...pending, spec: { ...pending.spec, storageClassName } });
    const event = await until('an Event', async () => {
      const { items } = await c1.client.list({ apiVersion: 'v1', kind: 'Event', namespace: 'default' });
      return items.find(({ involvedObject }) => involvedObject.uid === live.metadata.uid);
    });
    return new Interpreters([]).health(await find(c1, live), { eventReason: event.reason });
  }
  expect(await healthOf('lazy')).toMatchObject({ state: 'Healthy', atRest: true });
  expect(await healthOf('missing')).toMatchObject({ state: 'Progressing' });
});
