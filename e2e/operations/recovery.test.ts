import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { send } from '../access/wire.js';
import {
  applyAll,
  builtProgram,
  canMount,
  configMap,
  find,
  manifest,
  reaches,
  run,
  startAgent,
  startCluster,
  startFleet,
  startHub,
  subscription,
  temporaryFolder,
  until,
} from '../harness/index.js';
import { SHARED_STORES } from './stores.js';

const c1 = manifest('umbra.dev/v1alpha1', 'Cluster', 'c1');
const secret = manifest('v1', 'Secret', 'default/password', { stringData: { password: 'correct-horse-battery' } });
const everything = subscription('default/all', [{ kind: '*' }]);

let folder, hub, cluster, agent, port;
const backends = [];
const at = (...path) => join(folder.path, ...path);
const hubCommand = (args, options?) => run(process.execPath, [builtProgram('umbra-hub'), ...args], options);
const inCluster = async () =>
  Object.fromEntries(
    (await cluster.client.list({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default' })).items.map(
      ({ metadata, data }) => [metadata.name, data.key],
    ),
  );
async function replaceHub(options) {
  await hub.stop();
  hub = await startHub({ port, ...options });
}

beforeAll(async () => {
  folder = temporaryFolder('recovery');
  [hub, cluster] = await Promise.all([startHub({ dataDir: at('first') }), startCluster({ controllers: false })]);
  ({ port } = hub);
  agent = await startAgent({ hub, cluster, name: 'c1' });
  await applyAll(
    hub,
    secret,
    configMap('default/changed', { key: 'yesterday' }),
    configMap('default/dropped'),
    everything,
  );
  await reaches(hub, everything, 'Ready');
});
afterAll(async () => {
  for (const running of [agent, hub, cluster, ...backends]) await running?.stop();
  folder?.remove();
});

describe('a hub that has lost its past', () => {
  const key = () => ['--encryption-key-file', at('first', 'encryption.key')];

  it('keeps Secrets and the CA key unreadable in the store and in a backup, and refuses a wrong or missing key', async () => {
    await hubCommand(['backup', at('yesterday'), '--data-dir', at('first')]);
    for (const file of [at('first', 'umbra.db-wal'), at('first', 'umbra.db'), at('yesterday')]) {
      for (const hidden of ['correct-horse', btoa('correct-horse-battery'), 'PRIVATE KEY'])
        expect(readFileSync(file, 'latin1')).not.toContain(hidden);
    }
    writeFileSync(at('wrong.key'), Buffer.alloc(32, 1).toString('base64'));
    for (const [flags, message] of [
      [['--encryption-key-file', at('wrong.key')], /not the (key|one)/],
      [[], /key/],
    ]) {
      expect(
        await hubCommand(['restore', at('yesterday'), '--data-dir', at('refused'), ...flags], { check: false }),
      ).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    }
  });

  it('changes nothing after a restore onto another driver until the differences are accepted', async () => {
    await applyAll(hub, configMap('default/changed', { key: 'today' }), configMap('default/added'));
    await hub.client.delete(configMap('default/dropped'));
    const today = { added: 'value', changed: 'today' };
    await expect.poll(inCluster).toEqual(today);

    const postgres = await SHARED_STORES.PostgreSQL();
    backends.push(postgres);
    await hubCommand(['restore', at('yesterday'), '--data-dir', at('second'), '--store', postgres.url, ...key()]);
    await replaceHub({ dataDir: at('second'), store: postgres.url, flags: key() });
    await reaches(hub, c1, 'Ready', 'HubNotAccepted');
    const differences = () =>
      hub.client.get(c1, { subresource: 'differences' }).then(
        (found) => found.differences,
        () => undefined,
      );
    await expect.poll(differences).toEqual([
      { key: 'ConfigMap/default/changed', change: 'Update', fields: ['data.key'] },
      { key: 'ConfigMap/default/dropped', change: 'Create' },
      { key: 'ConfigMap/default/added', change: 'Orphan' },
    ]);
    expect(await inCluster()).toEqual(today);

    expect((await hub.umbra(['accept', '--yes'])).stdout).toMatch(/changed.*data\.key/);
    await expect.poll(inCluster).toEqual({ added: 'value', changed: 'yesterday', dropped: 'value' });
    // The next backup must not say that the agent holds, or its restored hub would say so before the agent is back.
    await reaches(hub, c1, 'Ready');
    await reaches(hub, everything, 'Ready');
    expect((await hub.client.get(secret)).data.password).toBe(btoa('correct-horse-battery'));
  });

  it('moves on to custom resources and back to SQLite, and the agent never rejoins', async () => {
    const host = await SHARED_STORES['custom resources']();
    backends.push(host);
    for (const [from, name, store] of [
      [backends[0].url, 'third', host.url],
      [host.url, 'fourth', `sqlite:${at('fourth', 'umbra.db')}`],
    ]) {
      await hubCommand(['backup', at(`${name}.backup`), '--store', from]);
      await hubCommand(['restore', at(`${name}.backup`), '--data-dir', at(name), '--store', store, ...key()]);
      await replaceHub({ dataDir: at(name), store, flags: key() });
      await reaches(hub, c1, 'Ready', 'HubNotAccepted');
      await hub.umbra(['accept', '--yes']);
      await applyAll(hub, configMap('default/changed', { key: name }));
      await expect.poll(async () => (await inCluster()).changed).toBe(name);
      await reaches(hub, c1, 'Ready');
    }
    expect(agent.logs().match(/"joined"/g)).toHaveLength(1);
  });

  it('holds when its files are rolled back, also across a restart of the agent', async () => {
    await hub.kill('SIGTERM');
    cpSync(at('fourth'), at('snapshot'), { recursive: true });
    await hub.restart();
    for (let count = 0; count < 50; count++) await applyAll(hub, configMap('default/changed', { key: String(count) }));
    await expect.poll(async () => (await inCluster()).changed).toBe('49');
    await replaceHub({ dataDir: at('snapshot'), flags: key() });
    expect((await reaches(hub, c1, 'Ready', 'HubNotAccepted')).status.hold.reason).toMatch(
      /is at revision \d+, but was at/,
    );
    await agent.stop();
    await hub.client.delete(everything);
    for (let count = 0; count < 200; count++) await applyAll(hub, configMap('default/filler', { key: String(count) }));
    agent = await startAgent({ hub, cluster, name: 'c1' });
    await expect
      .poll(() => hub.client.get(c1, { subresource: 'differences' }).catch(() => undefined))
      .toMatchObject({ differences: expect.arrayContaining([{ key: 'ConfigMap/default/changed', change: 'Remove' }]) });
    expect((await inCluster()).changed).toBe('49');
  });

  it('removes nothing when it comes back empty, nor when the agent joins it anew', async () => {
    const before = await inCluster();
    await replaceHub({});
    await expect.poll(() => agent.logs()).toMatch(/cannot verify the hub/);
    await agent.stop();
    agent = await startAgent({ hub, cluster, name: 'c1' });
    await reaches(hub, c1, 'Ready', 'HubNotAccepted');
    expect(await inCluster()).toEqual(before);
  });
});

it('starts an agent while its API server is down, and delivers once that is back', async () => {
  const fleet = await startFleet({ clusters: 1, controllers: false });
  onTestFinished(() => fleet.stop());
  const [site] = fleet.clusters;
  await site.agent.kill();
  await site.apiServer.kill();
  // The harness takes the Cluster's last status for the agent's, and so may not wait.
  const started = site.agent.restart();
  await expect.poll(() => site.agent.logs()).toContain('check --kubeconfig, and that the cluster is up');
  await Promise.all([started, site.apiServer.restart()]);
  const late = configMap('default/late');
  await applyAll(fleet.hub, late, everything);
  await expect.poll(() => find(site, late)).toBeDefined();
});

it.runIf(canMount())(
  'answers 503 on a full disk, loses nothing, and recovers by itself',
  async ({ onTestFinished }) => {
    mkdirSync(at('disk'));
    await run('mount', ['-t', 'tmpfs', '-o', 'size=8m', 'tmpfs', at('disk')]);
    const cramped = await startHub({ dataDir: at('disk', 'hub') });
    onTestFinished(() =>
      cramped
        .stop()
        .then(() => run('umount', [at('disk')]))
        .then(() => undefined),
    );
    expect(() => writeFileSync(at('disk', 'ballast'), Buffer.alloc(8 * 1024 * 1024))).toThrow(/ENOSPC/);
    const acknowledged = [];
    const refusal = await until('a refusal', () =>
      cramped.client.create(configMap(`default/item-${acknowledged.length}`, { key: 'x'.repeat(50_000) })).then(
        (made) => void acknowledged.push(made),
        (error) => error,
      ),
    );
    expect(refusal).toMatchObject({ code: 503, message: expect.stringMatching(/the store is unavailable.*full/) });
    await expect.poll(async () => (await send(cramped, '/readyz')).code).toBe(503);
    expect((await send(cramped, '/readyz?exclude=store')).code).toBe(200);
    rmSync(at('disk', 'ballast'));
    await expect.poll(async () => (await send(cramped, '/readyz')).code).toBe(200);
    acknowledged.push(await cramped.client.create(configMap('default/afterwards')));
    await cramped.restart();
    for (const object of acknowledged) expect(await find(cramped, object)).toEqual(object);
  },
);
