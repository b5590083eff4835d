import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { builtProgram, BUSYBOX_IMAGE, canRunPods, freePort, startFleet, tool } from '../harness/index.js';
import { applyAll, manifest, podTemplate, reaches } from '../harness/index.js';
import type { Fleet, Hub } from '../harness/index.js';

const SERVE = String.raw`printf 'hello \033[2J\n'; echo served > /tmp/index.html; exec httpd -f -p 8080 -h /tmp`;

function deployment(name: string) {
  const labels = { app: name };
  const containers = [{ name, image: BUSYBOX_IMAGE, command: ['sh', '-c', SERVE] }];
  const template = { metadata: { labels }, spec: { containers, terminationGracePeriodSeconds: 0 } };
  const spec = { replicas: name === 'web' ? 2 : 1, selector: { matchLabels: labels }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
}

describe.runIf(canRunPods())("kubectl's verbs", () => {
  let fleet: Fleet;
  let hub: Hub;
  const lines = async (...args: string[]) => (await hub.umbra(args)).stdout.trim().split('\n');
  const failure = (...args: string[]) => hub.umbra(args, { check: false });

  async function start(...args: string[]) {
    const PATH = [dirname(await tool('kubectl')), process.env.PATH].join(delimiter);
    const env = { PATH, KUBECONFIG: hub.kubeconfig, KUBECACHEDIR: join(hub.dataDir, 'cache') };
    const child = spawn(process.execPath, [builtProgram('kubectl-umbra'), ...args], { env });
    onTestFinished(() => void child.kill());
    let output = '';
    child.stdout.on('data', (chunk) => (output += chunk));
    return { child, output: () => output, closed: once(child, 'close') };
  }

  beforeAll(async () => {
    fleet = await startFleet({ clusters: { c1: { env: 'dev' }, c2: { env: 'prod' } }, nodes: true });
    hub = fleet.hub;
    for (const name of ['web', 'solo']) await hub.client.create(deployment(name));
    await hub.umbra(['subscribe', 'web', 'deploy/web', '--all-clusters']);
    await hub.umbra(['subscribe', 'solo', 'deploy/solo', '--cluster-id', 'c2']);
    for (const name of ['web', 'solo']) await hub.umbra(['rollout', 'status', `deploy/${name}`]);
  });
  afterAll(() => fleet?.stop());

  it('go to the hub, to a cluster by name or ID, or to many', async () => {
    const { metadata } = await fleet
      .cluster('c1')
      .client.get({ apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' });
    expect(await lines('get', 'pods', '-o', 'name')).toEqual(['']);
    expect(await lines('--cluster-id', 'c2', 'get', 'pods', '-o', 'name')).toHaveLength(3);
    expect(await lines('get', 'pods', '-o', 'name', `--cluster-id=${metadata.uid}`)).toHaveLength(2);

    const [heading, ...rows] = await lines('get', 'pods', '--all-clusters');
    expect(heading).toMatch(/^CLUSTER +NAME +READY/);
    expect(rows.map((row) => row.slice(0, 2))).toEqual(['c1', 'c1', 'c2', 'c2', 'c2']);
    expect(await lines('get', 'pods', '--no-headers', '--cluster-selector', 'env in (dev)')).toHaveLength(2);
  });

  it('give each cluster the same input, and name those that fail', async () => {
    await hub.umbra(['create', 'configmap', 'once', '--cluster-id', 'c2']);
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'once' } });
    const { code, stdout, stderr } = await hub.umbra(['create', '-f', '-', '--all-clusters'], { input, check: false });
    expect([code, stdout]).toEqual([1, '[c1] configmap/once created\n']);
    expect(stderr).toMatch(/^\[c2\] .*already exists\nerror: failed in 1 of 2 clusters: c2\n$/);
  });

  it("follow a workload's pods in every cluster, with no escape reaching the terminal, until interrupted", async () => {
    const { child, output, closed } = await start('logs', '-f', 'deploy/web');
    await expect.poll(() => output().split('\n').length).toBe(5);
    for (const cluster of ['c1', 'c2']) {
      expect(
        output().match(new RegExp(String.raw`^\[${cluster}\] \[pod/web-\S+\] hello \\u001b\[2J$`, 'gm')),
      ).toHaveLength(2);
    }
    child.kill('SIGINT');
    expect((await closed)[0]).not.toBe(0);
  });

  it('find the one cluster for exec and cp, and keep input and exit codes', async () => {
    const exec = ['exec', '-i', 'deploy/solo', '--', 'sh', '-c', 'cat; echo "$0"; exit 7', '--cluster-id'];
    const { code, stdout } = await hub.umbra(exec, { input: 'in ', check: false });
    expect([code, stdout]).toEqual([7, 'in --cluster-id\n']);

    const [pod] = await lines('get', 'pods', '--cluster-id=c2', '-l', 'app=solo', '-o', 'jsonpath={..metadata.name}');
    await hub.umbra(['cp', `default/${pod}:/tmp/index.html`, 'copy'], { cwd: hub.dataDir });
    expect(readFileSync(join(hub.dataDir, 'copy'), 'utf8')).toBe('served\n');
  });

  it('copy a file into a pod in each cluster, but out of only one', async () => {
    const pod = manifest('v1', 'Pod', 'default/twin', podTemplate('twin'));
    await Promise.all(
      fleet.clusters.map((cluster) => applyAll(cluster, pod).then(() => reaches(cluster, pod, 'Ready'))),
    );
    writeFileSync(join(hub.dataDir, 'sent'), 'text');
    await hub.umbra(['cp', 'sent', 'twin:/tmp/x', '--all-clusters'], { cwd: hub.dataDir });
    expect((await lines('exec', 'twin', '--all-clusters', '--', 'cat', '/tmp/x')).sort()).toEqual([
      '[c1] text',
      '[c2] text',
    ]);
    const { stderr } = await failure('cp', 'twin:/tmp/x', join(hub.dataDir, 'back'), '--all-clusters');
    expect(stderr).toContain('choose one with --cluster-id');
  });

  it('forward a port, and end as kubectl does on a signal', async () => {
    const port = await freePort();
    const { child, output, closed } = await start('port-forward', 'deploy/solo', `${port}:8080`);
    await expect.poll(output).toContain('Forwarding from');
    expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe('served\n');
    child.kill('SIGINT');
    expect(await closed).toEqual([0, null]);

    const watching = await start('get', 'clusters', '--watch');
    await expect.poll(watching.output).toContain('c2');
    watching.child.kill('SIGHUP');
    expect((await watching.closed)[0]).not.toBe(0);
  });

  it("work with a credential plugin and the kubeconfig's TLS name", async () => {
    const [token] = await lines('token', 'create', '--user', 'carol');
    await hub.umbra(['grant', 'carol', '--user', 'carol', '--role', 'view', '--cluster-id', 'c1', '--proxy']);
    const apiVersion = 'client.authentication.k8s.io/v1';
    const credential = JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token } });
    const path = join(hub.dataDir, 'carol.json');
    const write = (serverName: string) => {
      const cluster = { server: hub.url, 'certificate-authority': hub.caFile, 'tls-server-name': serverName };
      const exec = { apiVersion, command: 'echo', args: [credential], interactiveMode: 'Never' };
      const contexts = [{ name: 'hub', context: { cluster: 'hub', user: 'carol' } }];
      writeFileSync(
        path,
        JSON.stringify({
          apiVersion: 'v1',
          kind: 'Config',
          clusters: [{ name: 'hub', cluster }],
          users: [{ name: 'carol', user: { exec } }],
          contexts,
        }),
      );
    };
    const asCarol = ['--kubeconfig', path, '--context', 'hub'];

    write('localhost');
    await expect
      .poll(() => lines('logs', 'deploy/web', ...asCarol))
      .toEqual(Array(2).fill(expect.stringMatching(/^\[c1\]/)));
    expect(await lines('status', ...asCarol)).toContain('Clusters: 1 of 1 ready');
    write('other.example');
    expect((await failure('get', 'pods', '--cluster-id', 'c1', ...asCarol)).stderr).toContain('other.example');
  });

  it.each([
    ['exec deploy/web -- true', 'deploy/web runs in c1, c2: choose one with --cluster-id'],
    ['logs nothing', 'no cluster that you can reach runs pod/nothing'],
    ['delete deploy web --cluster-id=', '--cluster-id needs a value'],
    ['delete deploy web --cluster-selector=', '--cluster-selector needs a value'],
    ['get pods --cluster-id c1 --all-clusters', 'cannot be combined'],
    ['get pods --cluster-id c9', 'c9'],
    ['edit deploy/web --all-clusters', 'works in one cluster'],
    ['describe pods --cluster-selector env=none', 'no cluster that matches env=none'],
  ])('refuse %s', async (command, message) => {
    expect(await failure(...command.split(' '))).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  });

  it('say so when kubectl is missing', async () => {
    const { stderr } = await hub.umbra(['get', 'pods'], { env: { PATH: hub.dataDir }, check: false });
    expect(stderr).toBe('error: kubectl is not on PATH: install it\n');
  });
});
