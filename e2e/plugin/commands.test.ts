import { statSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { builtProgram, Daemon, provisionVolumes, run, startFleet, startHub, tool } from '../harness/index.js';
import type { Fleet, Hub } from '../harness/index.js';

const SETTINGS = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name: 'settings' };
const SUBSCRIPTION = { ...SETTINGS, apiVersion: 'apps.clusternet.io/v1alpha1', kind: 'Subscription' };

let fleet: Fleet;
let hub: Hub;

const umbra = async (command: string, input?: string) => (await hub.umbra(command.split(' '), { input })).stdout;
const settings = (colour: string) =>
  JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data: { colour } });
const colourIn = (cluster: string) =>
  fleet
    .cluster(cluster)
    .client.get<any>(SETTINGS)
    .then(
      ({ data }) => data.colour,
      () => 'absent',
    );
const subscriptionStatus = async () => (await hub.client.get<any>(SUBSCRIPTION)).status;

beforeAll(async () => {
  fleet = await startFleet({ clusters: { c1: { env: 'dev' }, c2: { env: 'prod' } } });
  hub = fleet.hub;
  await provisionVolumes(fleet.cluster('c1'));
  await umbra('apply -f -', settings('red'));
});
afterAll(() => fleet?.stop());

it('creates, lists and revokes tokens', async () => {
  const instructions = await umbra('token create --join --uses 3 --labels env=dev --ttl 2h');
  expect(instructions).toMatch(/^umbra-agent --hub https:\S+ --ca-hash sha256:\w{64} --token \S+ --name NAME$/m);
  const { metadata, status } = JSON.parse(await umbra('token create --user alice --group a --group b -o json'));
  const alice = hub.withToken(status.token);
  expect((await alice.kubectl(['auth', 'whoami'])).stdout).toMatch(/alice\n.*\[a b/);

  const list = await umbra('token list');
  expect(list).toMatch(/join +env=dev +0\/3 +in 1\d+m/);
  expect(list).toMatch(/user alice +a,b/);
  expect(list).not.toContain(status.token);

  await umbra(`token revoke ${metadata.name}`);
  await expect(alice.kubectl(['auth', 'whoami'])).rejects.toThrow(/logged in|Unauthorized/);
});

it('grants rights, and writes a context for each cluster that they reach', async () => {
  await umbra('grant live --user bob --verb get,list --resource configmaps,deployments.apps --cluster-id c1 --proxy');
  await umbra('grant reports --user bob --role view --all-clusters');
  const bob = hub.withToken((await umbra('token create --user bob')).trim());
  const file = join(hub.dataDir, 'bob.yaml');
  await bob.umbra(['kubeconfig', '--file', file]);

  expect(statSync(file).mode & 0o777).toBe(0o600);
  const kubectl = async (command: string) => (await hub.kubectl(['--kubeconfig', file, ...command.split(' ')])).stdout;
  expect(await kubectl('config get-contexts -o name')).toBe('test\numbra-c1\numbra-hub.native\n');
  await expect.poll(() => kubectl('--context umbra-c1 get configmaps -o name')).toBe('configmap/kube-root-ca.crt\n');
});

it('subscribes, and says why an object is in one cluster and not the other', async () => {
  expect(await umbra('why cm/settings')).toMatch(/^c1 +<none> +NoSubscription/m);
  await umbra('subscribe settings cm/settings --cluster-selector env=dev --dry-run');
  await expect(subscriptionStatus()).rejects.toThrow('not found');

  await umbra('subscribe settings cm/settings --cluster-selector env=dev');
  await expect.poll(() => umbra('why cm settings --cluster-id c1')).toMatch(/^c1 .*settings +Ready/m);
  expect(await umbra('why cm/settings --cluster-id c2')).toMatch(/^c2 .*NotSelected/m);
});

it('explains and draws a Namespace, whether it is a feed or only holds one', async () => {
  await umbra('create namespace team');
  expect(await umbra('why namespace/team')).toMatch(/^c1 +<none> +NoSubscription/m);
  await umbra('create configmap inside -n team');
  await umbra('subscribe inside cm/inside -n team --cluster-id c1');
  await expect.poll(() => umbra('why namespace/team')).toMatch(/^c1 +<none> +Implied .*\nc2 +<none> +NoSubscription/m);

  await umbra('subscribe whole ns/team -n team --cluster-id c2');
  await expect.poll(() => umbra('why ns team --cluster-id c2')).toMatch(/^c2 +team\/whole +Ready/m);
  expect(await umbra('tree namespace/team')).toMatch(/^Namespace team\n├── c1 +Implied .*\n└── c2 +Ready/);
  await umbra('delete sub inside whole -n team');
});

it('draws clusters, dependencies and bound resources', async () => {
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await hub.client.create({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data' }, spec: claim });
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const spec = { containers: [{ name: 'app', image: 'app' }], volumes };
  await hub.client.create({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'app' }, spec });
  await umbra('subscribe app pod/app --cluster-id c1');

  const below =
    /── PersistentVolumeClaim default\/data +\(dependency\) +Ready\n.*└── PersistentVolume pvc-\S+ +\(bound\) +Bound\n/;
  await expect.poll(() => umbra('tree sub/app')).toMatch(below);
  const tree = await umbra('tree pod/app');
  expect(tree).toMatch(below);
  expect(tree).toMatch(/└── c2 +NotSelected.*\n$/);
  expect(JSON.parse(await umbra('tree sub/app -o json')).children).toMatchObject([{ name: 'c1', role: 'cluster' }]);
  await umbra('delete sub/app');
});

it('keeps its summary up to date', async () => {
  const args = [builtProgram('kubectl-umbra'), 'status', '--watch', '--kubeconfig', hub.kubeconfig];
  const status = new Daemon({ name: 'status', program: process.execPath, args, folder: hub.dataDir });
  onTestFinished(async () => void (await status.kill()));
  await status.start();
  await expect.poll(() => status.logs()).toMatch(/Clusters: 2 of 2 ready[^]*default\/settings +yes +1\/1/);
  await umbra('subscribe settings cm/settings --all-clusters');
  await expect.poll(() => status.logs()).toMatch(/default\/settings +yes +2\/2/);
});

it('plans without storing, and groups the clusters that would see the same change', async () => {
  const { code, stdout } = await hub.umbra(['plan', '-f', '-', '--exit-code'], {
    input: settings('blue'),
    check: false,
  });
  expect(code).toBe(2);
  expect(stdout).toMatch(
    /^In c1, c2:\n {2}~ ConfigMap default\/settings changes\n[^]*- {2}colour: red\n +\+ {2}colour: blue\n/,
  );
  expect(await umbra('plan -f -', settings('red'))).toBe('No cluster would change.\n');
});

it('pauses one cluster, and resumes it', async () => {
  await umbra('pause settings --cluster-id c2');
  await umbra('apply -f -', settings('green'));
  await expect.poll(() => colourIn('c1')).toBe('green');
  expect(await umbra('why cm/settings --cluster-id c2')).toContain('Paused');
  expect(await colourIn('c2')).toBe('red');
  await umbra('resume sub/settings --cluster-id c2');
  await expect.poll(() => colourIn('c2')).toBe('green');
});

it('approves a removal that waits', async () => {
  await hub.client.patch(SUBSCRIPTION, { spec: { removalApproval: { percent: 10, minClusters: 1 } } });
  await umbra('subscribe settings cm/settings --cluster-id c1');
  await expect.poll(subscriptionStatus).toMatchObject({ pendingRemoval: { clusters: ['c2'] } });
  expect(await colourIn('c2')).toBe('green');
  expect(await umbra('approve settings')).toBe('subscription/settings approved for removal from c2\n');
  await expect.poll(() => colourIn('c2')).toBe('absent');
});

it.each([
  ['token create', '--join, or --user'],
  ['token create --join --ttl 5', 'must be a duration'],
  ['grant g --user a --role view --proxy', '--proxy needs clusters'],
  ['subscribe s cm/settings', 'say where to send'],
  ['subscribe s cm/missing --all-clusters', '"missing" not found'],
  ['pause settings --cluster-id c9', 'no cluster named c9'],
  ['approve settings', 'no removal that waits'],
  ['plan -f missing.yaml', 'missing.yaml: it does not exist'],
  ['tree deploy', 'KIND/NAME'],
  ['why cluster/c1', 'Cluster c1 is not a template'],
])('refuses %s in one line', async (command, message) => {
  const { code, stderr } = await hub.umbra(command.split(' '), { check: false });
  expect([code, stderr.split('\n')]).toEqual([1, [expect.stringContaining(message), '']]);
});

it('says so when the context is not a hub', async () => {
  await expect(fleet.cluster('c1').umbra(['status'])).rejects.toThrow('is not an Umbra hub');
});

it("completes words through kubectl's own completion", async () => {
  for (const name of ['kubectl-umbra', 'kubectl_complete-umbra'])
    symlinkSync(builtProgram('kubectl-umbra'), join(hub.dataDir, name));
  const env = { PATH: [hub.dataDir, dirname(await tool('kubectl')), process.env.PATH].join(delimiter) };
  const offered = async (typed: string) => {
    const { stdout } = await hub.kubectl(['__complete', 'umbra', ...typed.split(' ')], { env });
    return stdout
      .split('\n')
      .slice(0, -2)
      .map((line) => line.split('\t')[0]);
  };
  expect(await offered('t')).toEqual(expect.arrayContaining(['tree', 'token', 'top']));
  expect(await offered('token r')).toEqual(['revoke']);
  expect(await offered('grant g --role e')).toEqual(['edit']);
  expect(await offered('pause ')).toEqual(['settings']);
  expect(await offered('get pods --cluster-id ')).toEqual(['c1', 'c2']);
  expect(await offered('get --cluster-id c1 configmap kube')).toEqual(['kube-root-ca.crt']);
});

it('shows what a restored hub would change, and changes it only once accepted', async () => {
  const umbraHub = (...args: string[]) => run(process.execPath, [builtProgram('umbra-hub'), ...args]);
  const [backup, dataDir] = [join(hub.dataDir, 'backup'), join(hub.dataDir, 'restored')];
  const key = ['--encryption-key-file', join(hub.dataDir, 'encryption.key')];
  await umbraHub('backup', backup, '--data-dir', hub.dataDir);
  await umbra('apply -f -', settings('black'));
  await expect.poll(() => colourIn('c1')).toBe('black');
  await hub.kill();
  await umbraHub('restore', backup, '--data-dir', dataDir, ...key);
  hub = await startHub({ dataDir, port: hub.port, flags: key });
  fleet.cluster('c1').beforeStop(() => hub.stop());

  await expect.poll(() => umbra('accept --dry-run')).toMatch(/^c1: .*\n +Update +ConfigMap default\/settings/m);
  await expect(umbra('accept')).rejects.toThrow('add --yes');
  expect(await colourIn('c1')).toBe('black');
  expect(await umbra('accept --yes')).toContain('cluster/c1 accepted');
  await expect.poll(() => colourIn('c1')).toBe('green');
});

it('abandons an offline cluster, so that a deleted Subscription can go', async () => {
  await fleet.cluster('c1').agent.kill();
  await hub.client.delete(SUBSCRIPTION);
  await expect.poll(subscriptionStatus).toMatchObject({ removingFrom: ['c1'] });
  expect(await umbra('abandon settings')).toContain('abandoned in c1');
  await expect.poll(() => subscriptionStatus().catch(({ code }) => code)).toBe(404);
  expect(await colourIn('c1')).toBe('green');
});
