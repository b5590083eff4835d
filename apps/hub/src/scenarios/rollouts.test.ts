import { describe, expect, it } from 'vitest';
import { configMap, contentOf, delivery, deployment, subscription } from '../testing/manifests.js';
import { alike, startScenario } from '../testing/scenario.js';

const web = (image) => deployment('web', { image });
const rollout = { waves: [{ count: 1 }, { percent: 25 }], soakSeconds: 60 };
const app = subscription('app', [web('v1')], { rollout });

async function runningFirstVersion() {
  const scenario = await startScenario(alike(4));
  await scenario.admin.apply(web('v1'), app);
  await scenario.wait(130);
  expect(scenario.contents(web())).toEqual(['v1', 'v1', 'v1', 'v1']);
  return scenario;
}

describe('a rollout', () => {
  it('goes wave by wave after each soak, and last to the clusters in no wave', async () => {
    const { admin, contents, wait } = await runningFirstVersion();
    await admin.apply(web('v2'));
    await wait(45);
    expect(contents(web())).toEqual(['v2', 'v1', 'v1', 'v1']);
    expect(await admin.condition(delivery('app', 'c2'))).toBe('WaitingForWave');
    await wait(15);
    expect(contents(web())).toEqual(['v2', 'v2', 'v1', 'v1']);
    await wait(60);
    expect([contents(web()), await admin.condition(app)]).toEqual([['v2', 'v2', 'v2', 'v2'], 'True']);
  });

  it('starts again at the first wave when a newer change comes', async () => {
    const { admin, contents, wait } = await runningFirstVersion();
    await admin.apply(web('v2'));
    await wait(60);
    await admin.apply(web('v3'));
    await wait(45);
    expect(contents(web())).toEqual(['v3', 'v2', 'v1', 'v1']);
  });

  it('halts at a failure, and goes on once that is mended', async () => {
    const { admin, agents, contents, wait } = await runningFirstVersion();
    agents.c1.verdictOn = (object) => (contentOf(object) === 'bad' ? 'refused' : 'healthy');
    await admin.apply(web('bad'));
    await wait(200);
    expect([contents(web()), await admin.condition(app)]).toEqual([['v1', 'v1', 'v1', 'v1'], 'RolloutHalted']);
    await admin.apply(web('v2'));
    await wait(130);
    expect(contents(web())).toEqual(['v2', 'v2', 'v2', 'v2']);
  });

  it.each([
    ['unhealthy', (agent) => ((agent.verdictOn = () => 'unhealthy'), agent.reconsider())],
    ['offline', (agent) => agent.stop()],
  ])('waits while a cluster of an earlier wave is %s', async (_state, spoil) => {
    const { admin, agents, contents, wait } = await runningFirstVersion();
    await admin.apply(web('v2'));
    spoil(agents.c1);
    await wait(200);
    expect(contents(web())).toEqual(['v2', 'v1', 'v1', 'v1']);
  });

  it('keeps its place and its soak across a restart of the hub', async () => {
    const { world, admin, contents, wait } = await runningFirstVersion();
    await admin.apply(web('v2'));
    await wait(30);
    world.crash(0);
    await world.startReplica(0);
    await wait(15);
    expect(contents(web())).toEqual(['v2', 'v1', 'v1', 'v1']);
    await wait(15);
    expect(contents(web())).toEqual(['v2', 'v2', 'v1', 'v1']);
  });

  it('removes an object with the wave of each cluster', async () => {
    const { admin, where, wait } = await runningFirstVersion();
    await admin.apply(configMap('other'), subscription('app', [configMap('other')], { rollout }));
    expect(where(web())).toEqual(['c2', 'c3', 'c4']);
    await wait(130);
    expect(where(web())).toEqual([]);
  });
});

describe('a paused cluster', () => {
  const [settings, extra] = [configMap('settings'), configMap('extra')];
  const all = subscription('all', [{ apiVersion: 'v1', kind: 'ConfigMap' }]);

  it('has nothing changed, put back or removed until it is resumed', async () => {
    const { admin, agents, contents, where } = await startScenario();
    await admin.apply(settings, extra, configMap('lost'), all);
    await admin.patch(all, { spec: { pausedClusters: ['prod'] } });
    agents.prod.lose(configMap('lost'));
    await admin.apply(configMap('settings', 'two'));
    await admin.delete(extra);
    expect([contents(settings), where(extra), where(configMap('lost'))]).toEqual([['two', 'one'], ['prod'], ['dev']]);
    await admin.patch(all, { spec: { pausedClusters: null } });
    expect([contents(settings), where(extra), where(configMap('lost'))]).toEqual([['two', 'two'], [], ['dev', 'prod']]);
  });

  it('loses its objects when the Subscription is deleted', async () => {
    const { admin, where } = await startScenario();
    await admin.apply(settings, all);
    await admin.patch(all, { spec: { paused: true } });
    await admin.delete(all);
    expect([where(settings), await admin.get(all)]).toEqual([[], undefined]);
  });
});
