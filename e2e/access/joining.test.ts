import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { caHashOf, PROTOCOL } from '@umbra/api';
import { Tunnel } from '@umbra/tunnel';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import {
  applyAll,
  builtProgram,
  claim,
  configMap,
  Daemon,
  find,
  freePort,
  inClusters,
  manifest,
  mintToken,
  reaches,
  run,
  startAgent,
  startCluster,
  startHub,
  subscription,
  temporaryFolder,
  until,
} from '../harness/index.js';
import { agentCredentials, send } from './wire.js';

const IDENTITY = manifest('v1', 'Secret', 'umbra-system/umbra-agent');
const cluster = (name) => manifest('umbra.dev/v1alpha1', 'Cluster', name);

let hub, one, two, folder, agent;
const flagsFor = (target, given) =>
  Object.entries({
    hub: hub.url,
    'ca-file': hub.caFile,
    name: 'newcomer',
    kubeconfig: target.kubeconfig,
    ...given,
  }).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : []));
async function failure(program, args, options?) {
  const { code, stdout, stderr } = await run(process.execPath, [builtProgram(program), ...args], {
    check: false,
    ...options,
  });
  expect([code, stdout, stderr.trimEnd().split('\n').length], stderr).toEqual([1, '', 1]);
  return stderr;
}
async function launch(target, given) {
  const daemon = new Daemon({
    name: 'agent',
    program: process.execPath,
    args: [builtProgram('umbra-agent'), ...flagsFor(target, given)],
    folder: temporaryFolder('agent').path,
    ready: async () => true,
  });
  onTestFinished(() => daemon.kill());
  await daemon.start();
  return daemon;
}
async function leave(target, name) {
  await hub.client.delete(cluster(name));
  await target.client.delete(IDENTITY);
}

beforeAll(async () => {
  folder = temporaryFolder('joining');
  [hub, one, two] = await Promise.all([
    startHub({ flags: ['--agent-cert-lifetime', '6s', '--serving-cert-lifetime', '6s'] }),
    startCluster({ controllers: false }),
    startCluster({ controllers: false }),
  ]);
  agent = await startAgent({ hub, cluster: one, name: 'one', labels: { env: 'dev' } });
});
afterAll(async () => {
  for (const running of [agent, hub, one, two]) await running?.stop();
  folder?.remove();
});

describe('a start that fails says what to do, in one line', () => {
  it('for the hub', async () => {
    const fresh = ['--data-dir', join(folder.path, 'fresh')];
    expect(await failure('umbra-hub', ['--lisen', ':1'])).toMatch(
      /unknown option '--lisen'.*Did you mean --listen.*--help/,
    );
    expect(await failure('umbra-hub', [], { env: { UMBRA_LISTEN: 'nowhere' } })).toMatch(
      /UMBRA_LISTEN.*Give HOST:PORT/,
    );
    expect(await failure('umbra-hub', [...fresh, '--listen', `127.0.0.1:${hub.port}`])).toMatch(
      /the port is in use; .*--listen/,
    );
    expect(await failure('umbra-hub', ['--data-dir', join(hub.caFile, 'below')])).toMatch(
      /cannot use the data directory .*--data-dir/,
    );
    expect(await failure('umbra-hub', ['--data-dir', hub.dataDir, '--listen', '127.0.0.1:0'])).toMatch(/another hub/i);
    expect(await failure('umbra-hub', [...fresh, '--store', 'mysql://db'])).toMatch(/sqlite:.*postgres:.*crd:/);
  });

  it('for the agent', async () => {
    const token = await mintToken(hub, { join: {} });
    const fails = (given) => failure('umbra-agent', flagsFor(two, { token, ...given }));
    const expired = await mintToken(hub, { join: {}, ttlSeconds: 1 });
    expect(await fails({ hub: `https://127.0.0.1:${await freePort()}` })).toMatch(
      /cannot reach the hub .*ECONNREFUSED.*check --hub/,
    );
    expect(await fails({ 'ca-file': one.caFile })).toMatch(/cannot verify the hub.*--ca-file/);
    expect(await fails({ 'ca-file': '', 'ca-hash': `sha256:${'0'.repeat(64)}` })).toMatch(/does not match --ca-hash/);
    expect(await fails({ token: expired })).toMatch(/the token expired at .*kubectl umbra token create --join/);
    expect(await fails({ token: '' })).toMatch(/give --token/);
    expect(await fails({ name: 'Not_A_Name' })).toMatch(/lower-case/);
    expect(await fails({ name: 'one' })).toMatch(/\(409\): the name one is taken.*--cluster one/);
    expect(await find(hub, cluster('newcomer'))).toBeUndefined();
  });
});

describe('joining', () => {
  it('pins the CA by its hash, takes labels from the token, and uses it up', async () => {
    const token = await mintToken(hub, { join: { labels: { env: 'edge' } } });
    const pinned = { token, name: 'edge', 'ca-file': '', 'ca-hash': caHashOf(readFileSync(hub.caFile, 'utf8')) };
    const agent = await launch(two, pinned);
    expect((await reaches(hub, cluster('edge'), 'Ready')).metadata.labels).toMatchObject({
      env: 'edge',
      'clusters.clusternet.io/cluster-name': 'edge',
    });
    await agent.kill();
    await leave(two, 'edge');
    expect(await failure('umbra-agent', flagsFor(two, { token }))).toMatch(/the join token is used up/);
  });

  it('waits for kubectl certificate approve when the token says so, and reads a CA file with a BOM and CRLF', async () => {
    const saved = join(folder.path, 'saved.crt');
    writeFileSync(saved, `\uFEFF${readFileSync(hub.caFile, 'utf8').replaceAll('\n', '\r\n')}`);
    const waiting = await launch(two, {
      token: await mintToken(hub, { join: { approval: 'Manual' } }),
      name: 'manual',
      'ca-file': saved,
    });
    const [, name] = await until('the request', () => /kubectl certificate approve ([\w-]+)/.exec(waiting.logs()));
    expect(await find(hub, cluster('manual'))).toBeUndefined();
    const otherJoiner = { token: await mintToken(hub, { join: {} }) };
    expect((await send(hub, `/apis/certificates.k8s.io/v1/certificatesigningrequests/${name}`, otherJoiner)).code).toBe(
      403,
    );
    await hub.kubectl(['certificate', 'approve', name]);
    await reaches(hub, cluster('manual'), 'Ready');
    await waiting.kill();

    // Its Secret is lost, so only a token for that Cluster will do, and the old certificate is then void.
    const [old, { metadata }] = [await agentCredentials(two), await hub.client.get(cluster('manual'))];
    await two.client.delete(IDENTITY);
    expect(await failure('umbra-agent', flagsFor(two, { token: otherJoiner.token, name: 'renamed' }))).toMatch(
      /\(409\): this cluster has already joined as manual/,
    );
    const successor = await launch(two, {
      token: await mintToken(hub, { join: { cluster: 'manual' } }),
      name: 'manual',
    });
    await expect.poll(() => successor.logs()).toContain('"connected"');
    expect((await hub.client.get(cluster('manual'))).metadata.uid).toBe(metadata.uid);
    expect((await send(hub, '/umbra/agent', old)).code).toBe(401);
    await successor.kill();
    await leave(two, 'manual');
  });

  it("gives an agent only its own work, and takes no report of another's", async () => {
    const [mine, theirs] = [claim('default/mine'), configMap('default/theirs')];
    const rogue = await startAgent({ hub, cluster: two, name: 'rogue' });
    onTestFinished(() => rogue.stop());
    await applyAll(
      hub,
      mine,
      theirs,
      subscription('default/mine', [mine], inClusters('rogue')),
      subscription('default/theirs', [theirs], inClusters('one')),
    );
    for (const name of ['mine', 'theirs']) await reaches(hub, subscription(`default/${name}`, []), 'Applied');
    const issued = (await agentCredentials(two)).cert;
    const credentials = await until('a fresh certificate', async () =>
      (await agentCredentials(two)).cert === issued ? undefined : agentCredentials(two),
    );
    await rogue.kill();
    for (const path of [
      '/clusters/one/shadow/api/v1/configmaps',
      '/clusters/one/proxy/api',
      '/api/v1/namespaces/default/configmaps/theirs',
    ])
      expect((await send(hub, path, credentials)).code).toBe(403);

    async function pose(as) {
      const socket = new WebSocket(`${hub.url}/umbra/agent`, PROTOCOL, {
        ...credentials,
        ca: readFileSync(hub.caFile),
      });
      const { spec } = await hub.client.get(cluster(as));
      if (socket.readyState !== socket.OPEN) await once(socket, 'open');
      const messages = [];
      const tunnel = new Tunnel(socket, {
        side: 'agent',
        keepAliveMs: 10_000,
        onMessage: (message) => messages.push(message),
      });
      tunnel.send({ type: 'hello', clusterId: spec.clusterId, stamps: [] });
      return { tunnel, messages };
    }
    expect(await (await pose('one')).tunnel.closed).toMatch(/this identity belongs to the cluster with ID/);
    const { tunnel, messages } = await pose('rogue');
    const { orders } = await until('the orders', () => messages.find(({ type }) => type === 'orders'));
    expect(orders.filter(({ access }) => !access).map(({ key }) => key)).toEqual([
      'PersistentVolumeClaim/default/mine',
    ]);
    const volume = {
      key: 'PersistentVolume//planted',
      version: '1',
      object: JSON.stringify(manifest('v1', 'PersistentVolume', 'planted')),
      bindings: [{ root: 'PersistentVolumeClaim/default/mine', parent: 'PersistentVolumeClaim/default/mine' }],
    };
    tunnel.send({
      type: 'reports',
      reports: [
        { key: 'ConfigMap/default/theirs', digest: 'x', state: 'Applied', uid: 'x', object: JSON.stringify(theirs) },
      ],
      bound: [volume],
      unbound: [],
    });
    await until('the batch to be handled', () => messages.some(({ type }) => type === 'stored'));
    expect(
      (await hub.kubectl(['--server', `${hub.url}/clusters/rogue/shadow`, 'get', 'configmaps,pv', '-o', 'name']))
        .stdout,
    ).toBe('');
    tunnel.send({ type: 'facts', facts: { nodes: 'many' } });
    expect(await tunnel.closed).toMatch(/a facts message is malformed/);
  });

  it('has no outage while three lifetimes of both certificates pass, and keeps its record across a restart', async () => {
    const { metadata } = await hub.client.get(cluster('one'));
    const validTo = async () => Date.parse(new X509Certificate((await agentCredentials(one)).cert).validTo);
    const [first, admin] = [
      await validTo(),
      { token: await mintToken(hub, { user: { name: 'probe', groups: ['system:masters'] } }) },
    ];
    const codes = new Set();
    await until(
      'three lifetimes',
      async () =>
        codes.add((await send(hub, '/clusters/one/proxy/version', admin)).code) && (await validTo()) >= first + 18_000,
      { intervalMs: 200 },
    );
    expect(codes).toEqual(new Set([200]));
    await agent.restart();
    expect((await hub.client.get(cluster('one'))).metadata.uid).toBe(metadata.uid);
  });

  it('rejoins with a new token after being offline past expiry, its workloads untouched', async () => {
    const before = await one.client.get(configMap('default/theirs'));
    await agent.kill();
    const credentials = await agentCredentials(one);
    await until('the certificate to expire', async () => (await send(hub, '/umbra/agent', credentials)).code === 401);
    const stale = await launch(one, { name: 'one' });
    await expect.poll(() => stale.logs()).toMatch(/CERT_HAS_EXPIRED|expired.*to join again/);
    await stale.kill();
    const back = await launch(one, { name: 'one', token: await mintToken(hub, { join: {} }) });
    await expect.poll(() => back.logs()).toContain('"connected"');
    await reaches(hub, subscription('default/theirs', []), 'Ready');
    expect(await one.client.get(before)).toEqual(before);
  });
});
