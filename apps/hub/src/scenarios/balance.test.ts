import { expect, it, onTestFinished } from 'vitest';
import { cluster as clusterNamed } from '../testing/manifests.js';
import { World } from '../testing/world.js';

const names = Array.from({ length: 60 }, (_, at) => `c${at}`);

it('moves agents to a replica that is back, a few at a time, and marks no cluster offline', async () => {
  const world = await World.create({ clusters: Object.fromEntries(names.map((name) => [name, {}])), replicas: 2 });
  onTestFinished(() => world.end());
  const counts = () => [0, 1].map((at) => world.replica(at).presence.tunnels.size);
  const versions = () =>
    Promise.all(
      names.map(async (name) => (await world.caller('admin').get(clusterNamed(name))).metadata.resourceVersion),
    );
  world.crash(1);
  await world.clock.advance(40_000);
  await world.clock.finish(world.startReplica(1));
  await world.clock.advance(1000);
  expect(counts()).toEqual([60, 0]);
  const before = await world.clock.finish(versions());

  let dials = 0;
  world.route = () => dials++;
  // Longer than the leader waits for an agent that has gone without a word.
  for (const agent of world.agents.values()) agent.redialMs = 5000;
  const seen = [];
  for (let second = 0; second < 600; second += 5) {
    await world.clock.advance(5000);
    seen.push(counts());
  }
  expect(Math.min(...seen.map(([first, second]) => first + second))).toBeGreaterThanOrEqual(55);
  expect(counts()[1]).toBeGreaterThanOrEqual(20);
  expect(await world.clock.finish(versions())).toEqual(before);
});

it('tries ever less often when every agent that it sends away comes back', async () => {
  const world = await World.create({ clusters: {}, replicas: 2 });
  onTestFinished(() => world.end());
  let dials = 0;
  world.route = () => 0 * dials++;
  for (const name of names.slice(30)) await world.join(name);
  await world.clock.advance(1000);
  dials = 0;
  await world.clock.advance(600_000);
  // Five agents after one minute, after two more, and after four more.
  expect(dials).toBe(15);
});
