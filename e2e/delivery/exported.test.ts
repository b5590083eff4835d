import { afterAll, beforeAll, expect, it } from 'vitest';
import {
  applyAll,
  canRunPods,
  claim,
  CLAIM_SPEC,
  deployment,
  find,
  inClusters,
  manifest,
  podTemplate,
  provisionVolumes,
  reaches,
  startCluster,
  startFleet,
  subscription,
  until,
} from '../harness/index.js';

/** Manifests come from `dev`, which the hub does not know, and go to `prod`. */
let fleet, hub, dev, prod;
const withPods = canRunPods();

beforeAll(async () => {
  fleet = await startFleet({ clusters: { prod: {} }, nodes: withPods });
  [hub, prod] = [fleet.hub, fleet.cluster('prod')];
  dev = await startCluster();
  for (const cluster of [dev, prod]) await provisionVolumes(cluster);
});
afterAll(() => Promise.all([fleet?.stop(), dev?.stop()]));

/** Pipes `kubectl get -o yaml` in dev to `kubectl apply` on the hub, sends the result to prod, and gives the warnings. */
async function promote(object, ...flags) {
  const { name } = object.metadata;
  const { stdout } = await dev.kubectl(['get', object.kind, name, '-o', 'yaml', ...flags]);
  const { stderr } = await hub.kubectl(['apply', '-f', '-'], { input: stdout });
  const sender = subscription(`default/${name}`, [object], inClusters('prod'));
  await applyAll(hub, sender);
  await reaches(hub, sender, 'Applied');
  return { sender, warnings: stderr.split('\n').filter(Boolean) };
}

const job = (name) =>
  manifest('batch/v1', 'Job', `default/${name}`, {
    spec: { template: podTemplate(name, { script: 'true', pod: { restartPolicy: 'Never' } }) },
  });

it('binds an exported claim to a volume of its own, and deletes its template', async () => {
  const data = claim('default/data');
  await dev.client.create(data);
  await expect.poll(async () => (await find(dev, data)).status.phase).toBe('Bound');
  const { sender, warnings } = await promote(data);

  await reaches(hub, sender, 'Ready');
  const { spec, metadata } = await find(prod, data);
  expect(spec.volumeName).toBe(`pvc-${metadata.uid}`);
  expect(warnings).toEqual([expect.stringMatching(/kubernetes\.io\/pvc-protection.*spec\.volumeName/)]);
  await hub.client.delete(data);
  expect(await find(hub, data)).toBeUndefined();
});

it("gives an exported Job its new cluster's selector", async () => {
  await dev.client.create(job('migrate'));
  const { warnings } = await promote(job('migrate'));
  const { spec, metadata } = await find(prod, job('migrate'));
  expect(spec.selector.matchLabels).toEqual({ 'batch.kubernetes.io/controller-uid': metadata.uid });
  expect(warnings).toEqual([expect.stringContaining('spec.selector')]);
});

it.runIf(withPods)('runs an exported Job', async () => {
  await dev.client.create(job('seed'));
  await promote(job('seed'));
  expect((await reaches(hub, job('seed'), 'Complete')).status.succeeded).toBe(1);
});

const service = (name, ...ports) =>
  manifest('v1', 'Service', `default/${name}`, {
    spec: { type: 'NodePort', ports: [{ name: 'allocated', port: 80 }, ...ports] },
  });

it("drops what was allocated to a Service and keeps what was chosen, going by the export's managedFields", async () => {
  await dev.client.create(service('mixed', { name: 'chosen', port: 81, nodePort: 30081 }));
  const { warnings } = await promote(service('mixed'), '--show-managed-fields');
  const { spec } = await find(hub, service('mixed'));
  expect(spec.ports.map(({ nodePort }) => nodePort)).toEqual([undefined, 30081]);
  expect(spec.clusterIPs).toBeUndefined();
  expect(warnings).toEqual([expect.stringMatching(/not stored.*spec\.clusterIP,.*nodePort/)]);
});

it('takes the same evidence from kubectl create, which keeps no copy of the file', async () => {
  await dev.client.create(service('created', { name: 'chosen', port: 81, nodePort: 30082 }));
  const { stdout } = await dev.kubectl(['get', 'service', 'created', '-o', 'yaml', '--show-managed-fields']);
  await hub.kubectl(['create', '-f', '-'], { input: stdout });
  const { spec } = await find(hub, service('created'));
  expect([spec.clusterIPs, ...spec.ports.map(({ nodePort }) => nodePort)]).toEqual([undefined, undefined, 30082]);
});

it("keeps a Service's addresses when nothing says who chose them, and says how to tell", async () => {
  const { spec } = await dev.client.create(service('plain'));
  const { stdout } = await dev.kubectl(['get', 'service', 'plain', '-o', 'yaml']);
  const { stderr } = await hub.kubectl(['apply', '-f', '-'], { input: stdout });
  expect((await find(hub, service('plain'))).spec).toMatchObject({ clusterIP: spec.clusterIP, ports: spec.ports });
  expect(stderr).toMatch(/spec\.clusterIP.*--show-managed-fields/);
});

it("sends an exported Pod without its old cluster's node and token volume", async () => {
  const pod = manifest('v1', 'Pod', 'default/lone', podTemplate('lone'));
  await until('the default ServiceAccount', () => dev.client.create(pod));
  const binding = manifest('v1', 'Binding', 'default/lone', { target: { kind: 'Node', name: 'only-in-dev' } });
  await dev.kubectl(['create', '-f', '-'], { input: JSON.stringify(binding) });
  expect((await find(dev, pod)).spec).toMatchObject({ nodeName: 'only-in-dev', volumes: [expect.anything()] });
  await promote(pod, '--show-managed-fields');
  const { nodeName, volumes, priority } = (await find(hub, pod)).spec;
  expect([nodeName, volumes, priority]).toEqual([undefined, undefined, undefined]);
});

it('gives one warning for an exported Deployment', async () => {
  const web = deployment('default/web', { replicas: 0 });
  await dev.client.create(web);
  await until('its revision', async () => (await find(dev, web)).metadata.annotations);
  expect((await promote(web)).warnings).toEqual([expect.stringContaining('deployment.kubernetes.io/revision')]);
});

it('gives an exported token Secret the token of its new cluster', async () => {
  const account = manifest('v1', 'ServiceAccount', 'default/robot');
  const secret = manifest('v1', 'Secret', 'default/robot', {
    metadata: { annotations: { 'kubernetes.io/service-account.name': 'robot' } },
    type: 'kubernetes.io/service-account-token',
  });
  const tokenIn = (cluster) => until('a token', async () => (await find(cluster, secret))?.data?.token);
  for (const { client } of [dev, prod]) await client.create(account);
  await dev.client.create(secret);
  const exported = await tokenIn(dev);
  await promote(secret);
  expect(await tokenIn(prod)).not.toBe(exported);
});

it('frees an exported volume from the claim that it had, so that it binds again', async () => {
  const spec = { ...CLAIM_SPEC, storageClassName: 'static' };
  const user = manifest('v1', 'PersistentVolumeClaim', 'default/static', { spec });
  const volume = manifest('v1', 'PersistentVolume', 'disk', {
    spec: { ...spec, resources: undefined, capacity: { storage: '1Gi' }, hostPath: { path: '/srv/disk' } },
  });
  const bindsIn = async (cluster) => {
    await expect.poll(async () => (await find(cluster, volume)).status.phase).toBe('Available');
    await cluster.client.create(user);
    await expect.poll(async () => (await find(cluster, volume)).status.phase).toBe('Bound');
  };
  await dev.client.create(volume);
  await bindsIn(dev);
  await promote(volume);
  await bindsIn(prod);
});
