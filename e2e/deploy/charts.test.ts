import { chmodSync, mkdirSync } from 'node:fs';
import { Agent } from 'node:https';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '@umbra/client';
import { afterAll, beforeAll, describe, expect, it, onTestFailed, onTestFinished } from 'vitest';
import { openPage, signIn, startBrowser } from '../console/browser.js';
import { allFinished } from '../harness/teardown.js';
import {
  canRunBrowser,
  canRunPods,
  canUse,
  commandLine,
  run,
  startCluster,
  startPostgres,
  temporaryFolder,
  tool,
  until,
} from '../harness/index.js';
import type { Cluster, CommandLine } from '../harness/index.js';
import { buildImage } from './image.js';
import { endpointsOf, serveAddress } from './service-proxy.js';

const chart = (name: string) => fileURLToPath(new URL(`../../deploy/charts/umbra-${name}`, import.meta.url));
const words = (command: string) => command.split(' ');

describe.runIf(canRunPods() && (await canUse('node24')))('the charts, on real pods', () => {
  let cluster: Cluster;
  let hub: CommandLine;
  const kubectl = async (command: string) => (await cluster.kubectl(words(command))).stdout;

  /** Each hub gets a namespace, and an address that both pods and this process can reach. */
  async function installHub(namespace: string, host: string, values: string): Promise<CommandLine> {
    await serveAddress(cluster, { host, port: 443 }, endpointsOf(cluster, namespace, 'umbra-hub'));
    const flags = `-n ${namespace} --create-namespace --set publicUrl=https://${host},${values}`;
    const { stdout: notes } = await cluster.helm(['upgrade', '--install', 'umbra-hub', chart('hub'), ...words(flags)]);
    await kubectl(`rollout status -n ${namespace} deploy/umbra-hub --timeout 60s`);
    await paste(/^ *\(umask.*$/m.exec(notes)![0]);
    const kubeconfig = join(cluster.folder, `${namespace}.kubeconfig`);
    await run('mv', ['admin.kubeconfig', kubeconfig], { cwd: cluster.folder });
    return commandLine(kubeconfig, cluster.folder);
  }

  /** Runs printed instructions as they stand. */
  async function paste(script: string): Promise<void> {
    const PATH = [dirname(await tool('helm')), dirname(await tool('kubectl')), process.env.PATH].join(delimiter);
    const env = { PATH, KUBECONFIG: cluster.kubeconfig, HOME: cluster.folder };
    await run('sh', ['-ec', script], { cwd: cluster.folder, env });
  }

  async function installAgent(name: string, more = ''): Promise<void> {
    const { stdout } = await hub.umbra(words('token create --join'));
    await paste(`${/^helm install .*\n.*/m.exec(stdout)![0].replace('name=NAME', `name=${name}`)} ${more}`);
    await kubectl('rollout status -n umbra-system deploy/umbra-agent --timeout 60s');
  }

  async function uninstall(release: string, namespace: string): Promise<void> {
    await cluster.helm(['uninstall', release, '-n', namespace]);
    await expect.poll(() => kubectl(`get pods -n ${namespace} -o name`)).toBe('');
  }

  async function deliver(namespace: string, name: string): Promise<void> {
    await hub.kubectl(words(`create configmap ${name} -n ${namespace}`));
    await hub.umbra(words(`subscribe ${name} cm/${name} -n ${namespace} --all-clusters`));
    await hub.kubectl(words(`wait --for condition=Ready sub/${name} -n ${namespace} --timeout 60s`));
    expect(await kubectl(`get cm ${name} -n ${namespace} -o name`)).toBe(`configmap/${name}\n`);
  }

  function showLogsOnFailure(): void {
    onTestFailed(async () => {
      console.error(await kubectl('get pods -A'));
      const { items } = await cluster.client.list({ apiVersion: 'v1', kind: 'Pod' });
      for (const pod of items)
        for await (const line of cluster.client.logLines(pod, { tailLines: 15 })) console.error(line);
    });
  }

  beforeAll(async () => {
    const folder = temporaryFolder('image');
    const [image] = await allFinished([
      buildImage('localhost/umbra-fleet:0.1.0', folder.path),
      startCluster({ nodes: true }).then((started) => (cluster = started)),
    ]);
    await cluster.loadImage(image).finally(folder.remove);
    const apiServer = { host: '127.0.0.1', port: Number(new URL(cluster.server).port) };
    await serveAddress(cluster, { host: '10.96.0.1', port: 443 }, async () => apiServer);
  }, 400_000);
  afterAll(() => cluster?.stop());

  it('run a hub on SQLite, which an agent joins with the printed command', async () => {
    showLogsOnFailure();
    // A host path does not take the pod's fsGroup, as a real disk would.
    const path = join(cluster.folder, 'disk');
    mkdirSync(path);
    chmodSync(path, 0o777);
    const spec = { capacity: { storage: '5Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path } };
    await cluster.client.create({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: 'disk' }, spec });
    for (const name of ['sqlite', 'umbra-system']) {
      const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
      await cluster.client.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
    }

    hub = await installHub('sqlite', '10.96.1.1', 'store.type=sqlite,console.enabled=true');
    await installAgent('c1');
    await deliver('default', 'first');

    const inAgent = words('exec deploy/umbra-agent -n umbra-system -- sh -c');
    const { stdout } = await hub.umbra([...inAgent, 'node --version; id -u; wget -qO- 127.0.0.1:8080/metrics']);
    expect(stdout).toMatch(/^v24\..*\n65532\n[^]*^umbra_/m);
    expect((await hub.kubectl(words('get --raw /metrics'))).stdout).toMatch(/^umbra_/m);
    for (const program of ['-n sqlite deploy/umbra-hub', '-n umbra-system deploy/umbra-agent']) {
      for (const line of (await kubectl(`logs ${program}`)).trim().split('\n'))
        expect(JSON.parse(line)).toHaveProperty('level');
    }
  });

  it.runIf(canRunBrowser())('serve the console on its own port of the Service', async () => {
    showLogsOnFailure();
    await serveAddress(
      cluster,
      { host: '10.96.1.1', port: 8444 },
      endpointsOf(cluster, 'sqlite', 'umbra-hub', 'console'),
    );
    const { stdout: token } = await hub.umbra(words('token create --user root --group system:masters'));
    const browser = await startBrowser();
    onTestFinished(() => browser.close());
    const page = await openPage(browser);
    await signIn(page, 'https://10.96.1.1:8444', token);
    await page.getByRole('link', { name: 'default/first in c1: Healthy' }).waitFor();
    expect(page.faults).toEqual([]);
  });

  it("keep the hub's data and key through an uninstall, and workloads through the agent's", async () => {
    showLogsOnFailure();
    await uninstall('umbra-hub', 'sqlite');
    await cluster.helm(['install', 'umbra-hub', chart('hub'), ...words('-n sqlite --set publicUrl=https://10.96.1.1')]);
    await kubectl('rollout status -n sqlite deploy/umbra-hub --timeout 60s');
    await expect.poll(() => hub.kubectl(words('get sub/first')).then(({ code }) => code)).toBe(0);

    await uninstall('umbra-agent', 'umbra-system');
    expect(await kubectl('get cm first -o name')).toBe('configmap/first\n');
    await cluster.helm(words('uninstall umbra-hub -n sqlite'));
    await kubectl('delete secret umbra-agent -n umbra-system');
  });

  it('run two replicas on custom resources, and an agent that is narrowed to one namespace', async () => {
    showLogsOnFailure();
    hub = await installHub('records', '10.96.1.2', 'store.type=crd,replicas=2');
    await kubectl('create namespace shop');
    await installAgent(
      'c2',
      '--set namespaces={shop} --set impersonate.users={admin} --set impersonate.groups={system:masters}',
    );
    await hub.kubectl(words('create namespace shop'));
    await deliver('shop', 'second');

    const canI = (what: string) =>
      cluster.kubectl(words(`auth can-i ${what} --as system:serviceaccount:umbra-system:umbra-agent`), {
        check: false,
      });
    expect((await canI('get secrets -n default')).stdout).toBe('no\n');
    expect((await canI('impersonate groups/system:masters')).stdout).toBe('no\n');
    // Connections go to the replicas in turn, and only one of them holds the agent's.
    for (let turn = 0; turn < 2; turn++) {
      expect((await hub.umbra(words('auth whoami --cluster-id c2'))).stdout).toContain('umbra:admin');
    }
  });

  it('run two replicas on PostgreSQL as a user that OpenShift would pick, and replace them with no refusal', async () => {
    showLogsOnFailure();
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    const url = new URL(postgres.url);
    const database = { host: '127.0.0.1', port: Number(url.port) };
    await serveAddress(cluster, { host: '10.96.1.4', port: 5432 }, async () => database);
    // The server takes only TLS, and the URL does not say so.
    const store = `store.type=postgres,store.postgres.url=postgres://umbra:${url.password}@10.96.1.4/postgres`;
    const user = 'podSecurityContext.runAsUser=1000680000,podSecurityContext.runAsGroup=0';
    hub = await installHub('database', '10.96.1.3', `${store},replicas=2,${user}`);
    await hub.kubectl(words('create configmap kept'));
    expect(await postgres.query("SELECT FROM umbra_entries WHERE key LIKE '%kept%'")).toHaveLength(1);

    // kube-proxy and load balancers learn late that a pod is going. This one learns two seconds late.
    const endpoints = endpointsOf(cluster, 'database', 'umbra-hub');
    const seen = [{ at: 0, address: await endpoints() }];
    await serveAddress(cluster, { host: '10.96.1.3', port: 444 }, async () => {
      seen.push({ at: Date.now(), address: await endpoints() });
      return seen.findLast(({ at }) => at < Date.now() - 2000)!.address;
    });
    const pods = async () => (await kubectl('get pods -n database -o name')).trim().split('\n');
    const old = await pods();
    await kubectl('rollout restart -n database deploy/umbra-hub');
    const failures: string[] = [];
    await until('the old pods to go', async () => {
      // Unlike kubectl, this client does not try again when a connection is reset.
      const client = Client.fromServer({
        server: 'https://10.96.1.3:444',
        agent: new Agent({ rejectUnauthorized: false }),
      });
      await client.request({ path: '/version' }).catch((error) => failures.push(String(error)));
      return !(await pods()).some((pod) => old.includes(pod));
    });
    expect(failures).toEqual([]);
    await hub.kubectl(words('get configmap kept'));
  });
});
