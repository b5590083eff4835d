import { describe, expect, it } from 'vitest';
import { configMap, contentOf, subscription } from '../testing/manifests.js';
import { alike, startScenario } from '../testing/scenario.js';

const CLUSTERS = 40;
const app = subscription('app', [configMap('a')]);

/** The clusters report one after another, as real ones do. */
async function withFleet(clusters = CLUSTERS) {
  const scenario = await startScenario(alike(clusters));
  const { world, admin } = scenario;
  [...world.agents.values()].forEach((agent, at) => (agent.reportDelayMs = 20 * at + 1));
  await admin.apply(configMap('a', 'first'), app);
  const stored = (prefix) => [...world.store.at(Infinity, prefix).values()];
  return {
    ...scenario,
    having: (prefix, text) => stored(prefix).filter((value) => value.includes(text)).length,
    reported: async () => (await admin.view(configMap('a'), 'reports')).items.map(contentOf),
    restart: async () => {
      world.crash(0);
      await world.startReplica(0);
    },
  };
}

describe('what many clusters report alike', () => {
  it('is stored once after the first few, and read whole, also after a restart', async () => {
    const { world, having, reported, restart } = await withFleet();
    expect([having('report-shapes/', 'first'), having('reports:', 'first')]).toEqual([1, 8]);
    for (const agent of world.agents.values()) agent.stop();
    await restart();
    expect(await reported()).toEqual(Array(CLUSTERS).fill('first'));
  });

  it('is kept for as long as one report refers to it, and then deleted', async () => {
    const { admin, agents, having, reported, restart, wait } = await withFleet();
    agents.c40.stop();
    await admin.apply(configMap('a', 'second'));
    await wait(1900);
    await restart();
    expect((await reported()).filter((content) => content !== 'second')).toEqual(['first']);
    agents.c40.start();
    await wait(90);
    expect([having('report-shapes/', 'first'), having('report-shapes/', 'second')]).toEqual([0, 1]);
    expect(await reported()).toEqual(Array(CLUSTERS).fill('second'));
  });

  it('is written again before it is used after a long time, so that it is not deleted meanwhile', async () => {
    const { world, admin, wait } = await withFleet();
    await admin.apply(configMap('a', 'second'));
    await wait(700);
    const { revision } = world.store;
    await admin.apply(configMap('a', 'first'));
    const [report, shape] = world.store.after(revision).filter(({ key }) => /^report/.test(key));
    expect([report.value, shape.value]).toEqual([expect.stringContaining('first'), expect.stringContaining('first')]);
    expect([report.key, shape.key].filter((key) => key.startsWith('report-shapes/'))).toHaveLength(1);
  });

  it('is reported again if its record has been lost', async () => {
    const { world, admin, reported, wait } = await withFleet();
    world.crash(0);
    for (const { key, revision } of [...world.store.entries.values()])
      if (key.startsWith('report-shapes/')) world.store.commit(key, undefined, revision);
    await world.startReplica(0);
    expect(await reported()).toHaveLength(8);
    await wait(20);
    expect([await reported(), await admin.condition(app)]).toEqual([Array(CLUSTERS).fill('first'), 'True']);
  });

  it('costs a small fleet no write', async () => {
    const { having } = await withFleet(10);
    expect([having('report-shapes/', ''), having('reports:', 'first')]).toEqual([0, 10]);
  });
});
