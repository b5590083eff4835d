import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import {
  applyAll,
  canRunPods,
  claim,
  deployment,
  grant,
  inClusters,
  logIn,
  manifest,
  provisionVolumes,
  reaches,
  run,
  startFleet,
  subscription,
  temporaryFolder,
  tool,
  until,
} from '../harness/index.js';
import { auditEvents, send, WEBSOCKET } from './wire.js';

const script =
  'mkdir /www; echo served >/www/index.html; httpd -p 8080 -h /www; mkfifo /say; echo started; while true; do cat /say; done';
const data = claim('default/data');
const web = deployment('default/web', {
  script,
  container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
  pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
});
const echo = deployment('default/echo', { script: 'cat', container: { stdin: true } });
const checksum = (file) => createHash('sha256').update(readFileSync(file)).digest('hex');

describe.runIf(canRunPods())('the proxy', () => {
  let fleet, hub, c1, alice, pod, folder, server;
  const kubectl = (args, options?) => alice.kubectl(['--server', server, ...args], options);
  const streams = async () => Number(/umbra_hub_open_streams (\d+)/.exec((await send(hub, '/metrics', alice)).body)[1]);
  async function background(access, args, env = {}) {
    const child = spawn(
      await tool('kubectl'),
      ['--kubeconfig', access.kubeconfig, '--cache-dir', folder.path, '--server', server, ...args],
      { env: { ...process.env, ...env } },
    );
    onTestFinished(() => void child.kill('SIGKILL'));
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    return { child, output: () => output, exited: once(child, 'exit') };
  }

  beforeAll(async () => {
    const keepAlive = ['--keep-alive', '1s'];
    fleet = await startFleet({ clusters: 2, nodes: true, auditLog: true, hubFlags: keepAlive, agentFlags: keepAlive });
    ({
      hub,
      clusters: [c1],
    } = fleet);
    folder = temporaryFolder('proxy');
    await provisionVolumes(c1);
    const pods = manifest('umbra.dev/v1alpha1', 'Interpreter', 'pods', {
      spec: {
        target: { apiVersion: 'apps/v1', kind: 'Deployment' },
        bound: { rules: [{ apiVersion: 'v1', kind: 'Pod', owned: true }] },
      },
    });
    await applyAll(
      hub,
      pods,
      data,
      web,
      echo,
      subscription('default/web', [web, echo], inClusters('c1')),
      grant('alice', 'alice', { role: 'edit', namespaces: ['default'], clusterSelector: {}, proxy: true }),
    );
    await reaches(hub, subscription('default/web', []), 'Ready');
    alice = await logIn(hub, 'alice', ['team-é']);
    server = `${hub.url}/clusters/c1/proxy`;
    pod = await until(
      'the pod',
      async () => (await kubectl(['get', 'pods', '-l', 'app=web', '-o', 'jsonpath={.items[0].metadata.name}'])).stdout,
    );
  });
  afterAll(async () => {
    folder?.remove();
    await fleet?.stop();
  });

  describe.each([
    ['WebSocket', 'true'],
    ['SPDY', 'false'],
  ])('over %s', (protocol, flag) => {
    const env = { KUBECTL_REMOTE_COMMAND_WEBSOCKETS: flag, KUBECTL_PORT_FORWARD_WEBSOCKETS: flag };

    it('runs a command with stdin, a half-close and an exit code', async () => {
      const { code, stdout, stderr } = await kubectl(
        ['exec', '-i', pod, '-v=6', '--', 'sh', '-c', 'wc -c; echo oops >&2; exit 42'],
        { input: 'x'.repeat(300_000), env, check: false },
      );
      expect([code, stdout.trim()]).toEqual([42, '300000']);
      expect(stderr).toMatch(/^oops$/m);
      expect(stderr).toMatch(
        new RegExp(`verb="${protocol === 'SPDY' ? 'POST' : 'GET'}" url="[^"]*/exec\\?[^"]*" status="101`),
      );
    });

    it('runs a command with a terminal', async () => {
      const command = [
        await tool('kubectl'),
        '--kubeconfig',
        alice.kubeconfig,
        '--cache-dir',
        folder.path,
        '--server',
        server,
        'exec',
        '-it',
        pod,
        '--',
        'tty',
      ].join(' ');
      expect((await run('script', ['-qec', command, '/dev/null'], { env })).stdout).toMatch(/\/dev\/pts\/\d/);
    });

    it('attaches', async () => {
      const { child, output } = await background(alice, ['attach', '-i', 'deploy/echo'], env);
      child.stdin.write(`hello ${protocol}\n`);
      await expect.poll(output).toContain(`hello ${protocol}`);
    });

    it("copies a file into a claim's volume that was found through the hub, and back", async () => {
      const [source, copy] = [join(folder.path, `${protocol}.in`), join(folder.path, `${protocol}.out`)];
      writeFileSync(source, randomBytes(8 * 1024 * 1024));
      const [volume] = (await alice.client.bound(data)).items;
      const there = ['--server', `${hub.url}/clusters/${volume.metadata.labels['umbra.dev/cluster']}/proxy`, 'cp'];
      await alice.kubectl([...there, source, `${pod}:/data/${protocol}`], { env });
      await alice.kubectl([...there, `${pod}:/data/${protocol}`, copy], { env });
      expect([checksum(join(volume.spec.hostPath.path, protocol)), checksum(copy)]).toEqual([
        checksum(source),
        checksum(source),
      ]);
    });

    it('forwards a port', async () => {
      const { output } = await background(alice, ['port-forward', pod, ':8080', '--address', '127.0.0.1'], env);
      const [, port] = await until('the port', () => /127\.0\.0\.1:(\d+)/.exec(output()));
      expect(await (await fetch(`http://127.0.0.1:${port}/`)).text()).toBe('served\n');
    });
  });

  it("works under Clusternet's socket path, by the cluster's ID", async () => {
    const { spec } = await hub.client.get(manifest('umbra.dev/v1alpha1', 'Cluster', 'c1'));
    const socket = `${hub.url}/apis/proxies.clusternet.io/v1alpha1/sockets/${spec.clusterId}/proxy/direct`;
    expect((await alice.kubectl(['--server', socket, 'exec', pod, '--', 'hostname'])).stdout).toBe(`${pod}\n`);
  });

  it('reaches bound pods with plain kubectl against the hub', async () => {
    await expect
      .poll(async () => (await alice.kubectl(['logs', 'deploy/web'], { check: false })).stdout)
      .toMatch(/^started\n/);
    expect((await alice.kubectl(['exec', `${pod}~c1`, '--', 'hostname'])).stdout).toBe(`${pod}\n`);
    await expect(hub.client.delete(manifest('v1', 'Pod', `default/${pod}~c1`))).rejects.toMatchObject({ code: 405 });
  });

  it('keeps a silent log open past many keep-alives, and closes upstream when the client leaves', async () => {
    const { child, output } = await background(alice, ['logs', '-f', pod]);
    await expect.poll(output).toContain('started');
    const since = Date.now();
    await until('five silent keep-alives', () => Date.now() - since > 5000);
    await kubectl(['exec', pod, '--', 'sh', '-c', 'echo later >/say']);
    await expect.poll(output).toContain('later');
    const followed = () =>
      c1
        .auditEvents()
        .filter(({ requestURI, stage }) => requestURI.includes('follow=true') && stage === 'ResponseComplete');
    expect(followed()).toEqual([]);
    child.kill();
    await expect.poll(followed).toHaveLength(1);
    await expect.poll(streams).toBe(0);
  });

  it('runs other streams on while one reader stalls', async () => {
    const { child } = await background(alice, [
      'exec',
      pod,
      '--',
      'sh',
      '-c',
      'dd if=/dev/zero bs=1M count=4096; touch /drained',
    ]);
    await once(child.stdout, 'data');
    child.kill('SIGSTOP');
    expect(
      (await kubectl(['exec', pod, '--', 'sh', '-c', 'head -c 20000000 /dev/zero | tr "\\0" x; test ! -e /drained']))
        .stdout,
    ).toHaveLength(20_000_000);
  });

  it("shows the cluster the caller's own identity, whatever headers they send", async () => {
    const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
    for (const headers of [
      { 'impersonate-user': 'admin', 'impersonate-group': 'system:masters', 'impersonate-uid': '0' },
      { connection: 'close, Impersonate-User, Impersonate-Group' },
      { 'x-remote-user': 'admin' },
    ]) {
      const answer = await send(hub, '/clusters/c1/proxy/apis/authentication.k8s.io/v1/selfsubjectreviews', {
        token: alice.token,
        method: 'POST',
        body,
        headers,
      });
      expect(JSON.parse(answer.body).status.userInfo).toEqual({
        username: 'umbra:alice',
        groups: ['umbra:team-é', 'umbra:system:authenticated', 'system:authenticated'],
      });
    }
  });

  it('closes the connection, and forwards no further byte, when an upgrade is refused', async () => {
    const socket = connect({ host: '127.0.0.1', port: hub.port, ca: readFileSync(hub.caFile) });
    const headers = Object.entries({ ...WEBSOCKET, host: 'hub', authorization: `Bearer ${alice.token}` })
      .map(([name, value]) => `${name}: ${value}\r\n`)
      .join('');
    socket.write(
      `GET /clusters/c1/proxy/api/v1/namespaces/default/pods/absent/exec?command=id HTTP/1.1\r\n${headers}\r\nGET /api/v1/namespaces/default/secrets/smuggled HTTP/1.1\r\nHost: x\r\n\r\n`,
    );
    expect((await text(socket)).match(/^HTTP\/1\.1 \d+/gm)).toEqual(['HTTP/1.1 404']);
    await kubectl(['get', 'configmap', 'afterwards'], { check: false });
    await until('the audit log', () => c1.auditEvents().some(({ requestURI }) => requestURI.includes('afterwards')));
    expect(c1.auditEvents().filter(({ requestURI }) => requestURI.includes('smuggled'))).toEqual([]);
  });

  it.each([
    'pods/../../kube-system/secrets',
    'pods/%2e%2e/%2E%2E/kube-system/secrets',
    'pods/..%2f..%2fkube-system%2fsecrets',
    '/secrets',
    'pods/x/./exec',
    'pods/x%5c..',
  ])('refuses the path %s', async (rest) => {
    expect((await send(hub, `/clusters/c1/proxy/api/v1/namespaces/default/${rest}`, alice)).code).toBe(400);
  });

  it("drops a cluster's cookies, and keeps its redirects inside its path", async () => {
    const cgi =
      'mkdir -p /www/cgi-bin; printf \'#!/bin/sh\\nprintf "Status: 302 Found\\\\r\\\\nSet-Cookie: a=b\\\\r\\\\nLocation: https://elsewhere.invalid/\\\\r\\\\n\\\\r\\\\n"\' >/www/cgi-bin/go; chmod +x /www/cgi-bin/go';
    await kubectl(['exec', pod, '--', 'sh', '-c', cgi]);
    const base = `/clusters/c1/proxy/api/v1/namespaces/default/pods/${pod}:8080/proxy`;
    const { code, headers } = await send(hub, `${base}/cgi-bin/go`, alice);
    expect([code, headers['set-cookie'], headers.location]).toEqual([302, undefined, undefined]);
    expect((await send(hub, base, alice)).headers.location).toBe(`${base}/`);
  });

  it.each(['revoked', 'expired'])('ends a watch and an exec whose access is %s, and audits that', async (how) => {
    const expiresAt = how === 'expired' ? new Date(Date.now() + 3_600_000).toISOString() : undefined;
    const access = grant(how, how, {
      role: 'edit',
      namespaces: ['default'],
      clusterSelector: {},
      proxy: true,
      expiresAt,
    });
    await applyAll(hub, access);
    const user = await logIn(hub, how);
    await until('the RBAC', () => user.kubectl(['--server', server, 'get', 'pods']));
    const shell = await background(user, ['exec', pod, '--', 'sh', '-c', 'echo in; sleep 1000']);
    const watch = await background(user, ['--server', hub.url, 'get', 'deploy', '-w']);
    await until('both to start', () => shell.output().includes('in') && watch.output().includes('web'));
    const endsAt = Date.now() + (expiresAt ? 1500 : 0);
    if (expiresAt) await hub.client.patch(access, { spec: { expiresAt: new Date(endsAt).toISOString() } });
    else await hub.client.delete(access);
    await Promise.all([shell.exited, watch.exited]);
    const ended = () =>
      auditEvents(hub).filter(
        (event) =>
          event.user.username === how &&
          event.annotations['authorization.k8s.io/reason']?.startsWith('ended by the hub'),
      );
    await expect
      .poll(() =>
        ended()
          .map(({ objectRef }) => objectRef.subresource ?? objectRef.resource)
          .sort(),
      )
      .toEqual(['deployments', 'exec']);
    await expect.poll(async () => (await c1.kubectl(['get', 'rolebindings', '-o', 'name'])).stdout).not.toContain(how);
  });

  it('waits for the agent of a Ready cluster that has yet to find a restarted hub', async () => {
    const { agent } = fleet.clusters[0];
    agent.pause();
    await hub.restart();
    const answer = send(hub, '/clusters/c1/proxy/version', alice);
    const { stdout } = await hub.kubectl(['get', 'cluster', 'c1']).finally(() => agent.resume());
    expect(stdout).toMatch(/^c1 +Ready/m);
    expect(await answer).toMatchObject({ code: 200, body: expect.stringContaining('gitVersion') });
  });

  it('merges many clusters, and names those that do not answer', async () => {
    const all = ['--server', `${hub.url}/clusters/-/proxy`];
    await until('the RBAC', async () => (await alice.kubectl([...all, 'get', 'services'])).stdout.includes('c2'));
    expect((await alice.kubectl([...all, 'get', 'services'])).stdout).toMatch(
      /^CLUSTER +NAME +TYPE.*\nc1 +kubernetes .*\nc2 +kubernetes /,
    );
    expect(
      (await alice.kubectl([...all, 'get', 'service', 'kubernetes', '-o', 'jsonpath={..labels.umbra\\.dev/cluster}']))
        .stdout,
    ).toBe('c1 c2');
    await fleet.clusters[1].agent.kill();
    await expect
      .poll(async () => (await send(hub, '/clusters/c2/proxy/version', alice)).body)
      .toMatch(/"the cluster c2 has been offline since 20.*"code":503/);
    const { stdout, stderr } = await alice.kubectl([...all, 'get', 'pods']);
    expect([stdout, stderr]).toEqual([
      expect.stringContaining(pod),
      expect.stringMatching(/Warning: no answer from c2/),
    ]);
    expect((await send(hub, '/clusters/-/proxy/api/v1/namespaces/default/pods?watch=1', alice)).code).toBe(405);
  });
});
