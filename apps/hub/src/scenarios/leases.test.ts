import { expect, it } from 'vitest';
import { startScenario } from '../testing/scenario.js';

/** Two replicas with no Cluster, and 1,200 connections to the second. */
async function withConnections() {
  const scenario = await startScenario({}, 2);
  const { world, wait } = scenario;
  const closers = new Map();
  const connect = (uid) => {
    const closed = new Promise((resolve) => closers.set(uid, resolve));
    world.replica(1).presence.attach(uid, { closed, close() {}, lastHeardAt: 0, streamCount: 1 });
  };
  for (let number = 0; number < 1200; number++) connect(`uid-${number}`);
  await wait(1);
  const prefix = `replicas/${world.replica(1).id}`;
  const records = () => [...world.store.entries.values()].filter(({ key }) => key.startsWith(prefix));
  return { ...scenario, connect, closers, prefix, records, seen: world.replica(0).presence };
}

it('lists the agents of a replica in pages, and rewrites only those that change', async () => {
  const { world, wait, connect, closers, prefix, records, seen } = await withConnections();
  expect(records().map(({ value }) => JSON.parse(value).clusters.length)).toEqual([500, 500, 200]);
  expect([seen.peers[0].agents, seen.isConnected('uid-1199')]).toEqual([1200, true]);

  const { revision } = world.store;
  closers.get('uid-700')();
  await wait(20);
  expect([seen.peers[0].agents, seen.isConnected('uid-700')]).toEqual([1199, false]);
  expect(seen.lastHeardAt('uid-700')).toBeGreaterThan(Date.now() - 30_000);
  connect('uid-700');
  await wait(20);
  const pages = world.store.after(revision).filter(({ key }) => key.startsWith(`${prefix}/`));
  expect(pages.map(({ key }) => key)).toEqual([`${prefix}/1`, `${prefix}/1`]);
});

it('deletes the pages of a replica that has died', async () => {
  const { world, wait, records, seen } = await withConnections();
  world.crash(1);
  await wait(30);
  expect([records(), seen.isConnected('uid-1199')]).toEqual([[], false]);
});

it('writes its pages again after it was taken for dead', async () => {
  const { world, wait, records, seen } = await withConnections();
  world.replica(1).connection.stallsUntil = Date.now() + 40_000;
  await wait(35);
  expect(records()).toEqual([]);
  await wait(15);
  expect(seen.peers[0].agents).toBe(1200);
});
