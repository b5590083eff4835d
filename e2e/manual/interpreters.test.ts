import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startFleet, type Fleet, type Hub, type Member } from '../harness/index.js';

// The operators themselves do not run here: each test writes the status and the children that its operator would.
const VOLCANO_JOB = { apiVersion: 'batch.volcano.sh/v1alpha1', kind: 'Job' };
const POD_GROUP = { apiVersion: 'scheduling.volcano.sh/v1beta1', kind: 'PodGroup' };
const PYTORCH_JOB = { apiVersion: 'kubeflow.org/v1', kind: 'PyTorchJob' };
const CERTIFICATE = { apiVersion: 'cert-manager.io/v1', kind: 'Certificate' };
const ISSUER = { apiVersion: 'cert-manager.io/v1', kind: 'Issuer' };
const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap' };

let fleet: Fleet;
let hub: Hub;
let cluster: Member;

function definitionOf({ apiVersion, kind }: { apiVersion: string; kind: string }) {
  const [group, version] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }];
  const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec,
  };
}

async function podTemplateUsing(name: string) {
  await hub.client.create({ ...CONFIG_MAP, metadata: { name } });
  const containers = [{ name: 'main', image: 'main', envFrom: [{ configMapRef: { name } }] }];
  return { metadata: { labels: { app: name } }, spec: { containers } };
}

/** Sends one template, and gives its copy in the cluster. */
async function deliver(type: { apiVersion: string; kind: string }, name: string, spec: object) {
  await hub.client.create({ ...type, metadata: { name }, spec });
  const subscription = { subscribers: [{ clusterAffinity: {} }], feeds: [{ ...type, name }] };
  await hub.client.create({
    apiVersion: 'apps.clusternet.io/v1alpha1',
    kind: 'Subscription',
    metadata: { name },
    spec: subscription,
  });
  await arrival(type, name);
  return cluster.client.get({ ...type, name });
}

const arrival = (type: { apiVersion: string; kind: string }, name: string) =>
  expect.poll(() => cluster.client.get({ ...type, name })).toMatchObject({ metadata: { name } });
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: any) => [
  { apiVersion, kind, name, uid, controller: true },
];
const boundTo = async (object: any) =>
  (await hub.client.bound(object)).items.map(({ kind, metadata }) => `${kind} ${metadata.name}`);

async function expectHealth(live: any, status: object, reason: string) {
  await cluster.client.patch(live, { status }, { subresource: 'status' });
  const why = () => hub.client.get<any>(live, { subresource: 'why' });
  await expect.poll(async () => (await why()).clusters[0].findings[0].reason).toBe(reason);
}

beforeAll(async () => {
  fleet = await startFleet({ clusters: 1 });
  [hub, cluster] = [fleet.hub, fleet.cluster('c1')];
  for (const type of [VOLCANO_JOB, POD_GROUP, PYTORCH_JOB, CERTIFICATE, ISSUER]) {
    // An operator brings its own definitions to a cluster. The hub needs them too, to store the templates.
    for (const { client } of [hub, cluster]) await client.create(definitionOf(type));
  }
  await hub.kubectl(['apply', '-f', fileURLToPath(new URL('../../deploy/examples/interpreters', import.meta.url))]);
});
afterAll(() => fleet?.stop());

it('gives a Volcano Job its dependencies, health and PodGroup', async () => {
  const live = await deliver(VOLCANO_JOB, 'mpi', { tasks: [{ replicas: 2, template: await podTemplateUsing('mpi') }] });
  await arrival(CONFIG_MAP, 'mpi');
  await cluster.client.create({ ...POD_GROUP, metadata: { name: 'mpi-1', ownerReferences: ownedBy(live) } });
  await cluster.client.create({ ...POD_GROUP, metadata: { name: 'unrelated' } });
  await expect.poll(() => boundTo(live)).toEqual(['PodGroup mpi-1~c1']);
  await expectHealth(live, { state: { phase: 'Pending' } }, 'Unhealthy');
  await expectHealth(live, { state: { phase: 'Running' } }, 'Ready');
});

it('gives a PyTorchJob its dependencies, health and pods', async () => {
  const [master, worker] = [await podTemplateUsing('master'), await podTemplateUsing('worker')];
  const live = await deliver(PYTORCH_JOB, 'train', {
    pytorchReplicaSpecs: { Master: { template: master }, Worker: { template: worker } },
  });
  for (const name of ['master', 'worker']) await arrival(CONFIG_MAP, name);
  const metadata = { name: 'train-master-0', ownerReferences: ownedBy(live) };
  await cluster.client.create({ apiVersion: 'v1', kind: 'Pod', metadata, spec: master.spec });
  await expect.poll(() => boundTo(live)).toEqual(['Pod train-master-0~c1']);
  await expectHealth(live, { conditions: [{ type: 'Running', status: 'True' }] }, 'Ready');
  await expectHealth(live, { conditions: [{ type: 'Failed', status: 'True' }] }, 'Unhealthy');
});

it('gives a Certificate its Issuer and health, and reports its Secret without the key', async () => {
  await hub.client.create({ ...ISSUER, metadata: { name: 'own' }, spec: { selfSigned: {} } });
  const live = await deliver(CERTIFICATE, 'site', { secretName: 'site-tls', issuerRef: { name: 'own' } });
  await arrival(ISSUER, 'own');
  await cluster.client.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'site-tls' },
    stringData: { 'tls.key': 'private' },
  });
  await expect.poll(() => boundTo(live)).toEqual(['Secret site-tls~c1']);
  expect(JSON.stringify(await hub.client.bound(live))).not.toContain(btoa('private'));
  await expectHealth(live, { conditions: [{ type: 'Ready', status: 'False' }] }, 'Unhealthy');
  await expectHealth(live, { conditions: [{ type: 'Ready', status: 'True', observedGeneration: 1 }] }, 'Ready');
});

it("reports a Deployment's pods, and sends a later PodGroup beside its ConfigMap", async () => {
  const spec = { replicas: 2, selector: { matchLabels: { app: 'gang' } }, template: await podTemplateUsing('gang') };
  const live = await deliver({ apiVersion: 'apps/v1', kind: 'Deployment' }, 'gang', spec);
  await expect.poll(() => boundTo(live)).toEqual(Array(2).fill(expect.stringMatching(/^Pod gang-.*~c1$/)));
  await hub.client.create({ ...POD_GROUP, metadata: { name: 'other' } });
  await hub.client.create({
    ...POD_GROUP,
    metadata: { name: 'later', annotations: { 'example.com/workload': 'gang' } },
  });
  await arrival(POD_GROUP, 'later');
  await arrival(CONFIG_MAP, 'gang');
  await expect(cluster.client.get({ ...POD_GROUP, name: 'other' })).rejects.toThrow('not found');
});
