import { join } from 'node:path';
import { afterEach, beforeAll, afterAll, expect, it } from 'vitest';
import {
  applyAll,
  canRunRelease,
  canUse,
  configMap,
  find,
  manifest,
  reaches,
  RELEASES,
  startAgent,
  startCluster,
  startHub,
  startPostgres,
  startRelay,
  subscription,
  until,
} from '../harness/index.js';

const NOTICE = 'the store has gone back in time';
const c1 = manifest('umbra.dev/v1alpha1', 'Cluster', 'c1');
const settings = (key = '') => configMap('default/settings', { key });
const app = subscription('default/app', [settings()]);
const release = (await canRunRelease(RELEASES[0])) ? RELEASES[0] : undefined;

let cluster;
const running = [];
const kept = async (starting) => running[running.push(await starting) - 1];
const delivered = async () => (await find(cluster, settings()))?.data.key;
const revisionOf = async (hub) => Number((await hub.client.list(app)).resourceVersion);
async function deliver(hub, value) {
  await until('the hub to take a write', () => applyAll(hub, settings(value), app).then(() => true));
  await expect.poll(delivered).toBe(value);
}
async function acceptReturn(hub, { from, to }) {
  await reaches(hub, c1, 'Ready', 'HubNotAccepted');
  expect((await hub.umbra(['accept', '--dry-run'])).stdout).toMatch(/Update.*settings.*data\.key/);
  expect(await delivered()).toBe(from);
  await hub.umbra(['accept', '--yes']);
  await expect.poll(delivered).toBe(to);
}

beforeAll(async () => void (cluster = await startCluster({ controllers: false })));
afterEach(async () => {
  for (const each of running.splice(0).reverse()) await each.stop();
  await cluster.kubectl(['delete', 'secrets', '--all', '--namespace', 'umbra-system']);
  await cluster.kubectl(['delete', 'configmap', 'settings', '--ignore-not-found']);
});
afterAll(() => cluster?.stop());

it.runIf(await canUse('postgres'))(
  'holds agents when PostgreSQL fails over to a standby that lags, once for all replicas, and for no lesser fault',
  async () => {
    const first = await kept(startPostgres());
    const address = await kept(startRelay(first.url));
    // The tables are those that the first release made.
    const released = await kept(startHub({ store: address.url, release }));
    await released.kill('SIGTERM');
    const a = await kept(startHub({ store: address.url, dataDir: released.dataDir }));
    const flags = ['--encryption-key-file', join(a.dataDir, 'encryption.key')];
    const b = await kept(startHub({ store: address.url, flags }));
    const agent = await kept(startAgent({ hub: a, cluster, name: 'c1', release }));

    await first.restart();
    await deliver(a, 'restarted');
    const second = await first.startStandby();
    address.cut();
    await second.catchUp();
    await first.kill();
    await second.promote();
    address.redirect(second.url);
    await deliver(a, 'kept');
    expect(a.logs() + b.logs()).not.toContain(NOTICE);

    const third = await second.startStandby();
    await third.fallBehind();
    await deliver(a, 'lost');
    const lostRevision = await revisionOf(b);
    const watch = (hub) =>
      hub.kubectl(['get', '--raw', `/api/v1/configmaps?watch=true&timeoutSeconds=30&resourceVersion=${lostRevision}`]);
    const watching = watch(a);
    await expect
      .poll(async () => (await a.kubectl(['get', '--raw', '/metrics'])).stdout)
      .toMatch(/^umbra_hub_open_streams 1/m);

    // A replica that never knew the lost writes takes the revision past them before the others are back.
    address.cut();
    b.pause();
    await second.kill();
    await third.promote();
    const c = await kept(startHub({ store: third.url, flags }));
    for (let count = 0; (await revisionOf(c)) < lostRevision + 10; count++)
      await applyAll(c, configMap('default/filler', { key: String(count) }));
    address.redirect(third.url);

    await acceptReturn(a, { from: 'lost', to: 'kept' });
    for (const { stdout } of [await watching, await watch(a), await watch(c)])
      expect(JSON.parse(stdout)).toMatchObject({ type: 'ERROR', object: { code: 410 } });

    b.resume();
    for (const hub of [a, b, c]) await expect.poll(() => hub.logs()).toContain(NOTICE);
    await deliver(b, 'afterwards');
    expect(agent.logs().match(/holding everything/g)).toHaveLength(1);
  },
);

it('holds an agent that was offline while the etcd under its hub was restored, though the hub is then killed', async () => {
  const host = await kept(startCluster({ controllers: false }));
  const hub = await kept(startHub({ store: `crd:${host.kubeconfig}?namespace=default` }));
  const agent = await kept(startAgent({ hub, cluster, name: 'c1' }));
  await deliver(hub, 'kept');
  const restore = host.snapshotEtcd();
  await deliver(hub, 'lost');
  await agent.kill();
  const lostRevision = await revisionOf(hub);

  await restore();
  await expect.poll(() => hub.logs(), { interval: 5, timeout: 30_000 }).toContain(NOTICE);
  await hub.restart();
  expect(await revisionOf(hub)).toBeGreaterThan(lostRevision);
  await agent.restart();
  await acceptReturn(hub, { from: 'lost', to: 'kept' });
});
