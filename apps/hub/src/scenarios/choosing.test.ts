import { describe, expect, it } from 'vitest';
import { cluster, configMap, delivery, deployment, subscription } from '../testing/manifests.js';
import { alike, DEV_AND_PROD, startScenario } from '../testing/scenario.js';

const settings = configMap('settings');
const taint = (effect) => ({ spec: { taints: [{ key: 'repair', effect }] } });
const sharesOf = ({ world }, web) => [...world.agents.values()].map((agent) => agent.get(web)?.spec.replicas);
const weighted = (weights) => ({
  schedulingStrategy: 'Dividing',
  subscribers: Object.entries(weights).map(([env, weight]) => ({ clusterAffinity: { matchLabels: { env } }, weight })),
});

describe('the clusters of a Subscription', () => {
  it('are those that any subscriber selects, and follow their labels', async () => {
    const { admin, where } = await startScenario({ ...DEV_AND_PROD, lab: { env: 'lab' } });
    const subscribers = ['dev', 'lab'].map((env) => ({ clusterAffinity: { matchLabels: { env } } }));
    await admin.apply(settings, subscription('app', [settings], { subscribers }));
    expect(where(settings)).toEqual(['dev', 'lab']);
    await admin.patch(cluster('prod'), { metadata: { labels: { env: 'dev' } } });
    await admin.patch(cluster('lab'), { metadata: { labels: { env: 'closed' } } });
    expect(where(settings)).toEqual(['dev', 'prod']);
  });

  it.each([
    ['PreferNoSchedule', ['dev', 'prod'], ['dev', 'prod']],
    ['NoSchedule', ['dev', 'prod'], ['dev']],
    ['NoExecute', ['dev'], ['dev']],
  ])('under a %s taint are %j for one that was there, and %j for a new one', async (effect, old, fresh) => {
    const { admin, where } = await startScenario();
    await admin.apply(settings, subscription('old', [settings]));
    await admin.patch(cluster('prod'), taint(effect));
    await admin.apply(configMap('later'), subscription('new', [configMap('later')]));
    expect([where(settings), where(configMap('later'))]).toEqual([old, fresh]);
  });

  it('include one with a NoExecute taint until the toleration runs out', async () => {
    const { admin, where, wait } = await startScenario();
    const clusterTolerations = [{ key: 'repair', operator: 'Exists', tolerationSeconds: 60 }];
    await admin.apply(settings, subscription('app', [settings], { clusterTolerations }));
    await admin.patch(cluster('prod'), taint('NoExecute'));
    await admin.apply(configMap('settings', 'two'));
    await wait(35);
    expect(where(settings)).toEqual(['dev', 'prod']);
    await wait(15);
    expect(where(settings)).toEqual(['dev']);
  });

  it('are, by subgroup, so many of each, with a PreferNoSchedule one taken last and those in use kept', async () => {
    const { admin, where } = await startScenario(alike(3));
    await admin.patch(cluster('c1'), taint('PreferNoSchedule'));
    const subscribers = [{ clusterAffinity: {}, subGroupStrategy: { minClusters: 2 } }];
    await admin.apply(settings, subscription('app', [settings], { schedulingBySubGroup: true, subscribers }));
    expect(where(settings)).toEqual(['c2', 'c3']);
    await admin.patch(cluster('c1'), { spec: { taints: null } });
    expect(where(settings)).toEqual(['c2', 'c3']);
  });
});

describe('replicas', () => {
  const dynamic = (strategy) => ({
    schedulingStrategy: 'Dividing',
    dividingScheduling: { type: 'Dynamic', dynamicDividing: { strategy } },
  });
  const reportRoom = (agent, cpu) => agent.send({ type: 'capacity', nodes: [{ cpu, memory: 1e12, pods: 100 }] });

  it('are divided by weight and always sum to the total, while other objects go whole', async () => {
    const scenario = await startScenario();
    const web = (replicas) => deployment('web', { replicas, uses: [settings] });
    await scenario.admin.apply(settings, web(6), subscription('app', [web(6)], weighted({ dev: 1, prod: 2 })));
    expect(sharesOf(scenario, web(6))).toEqual([2, 4]);
    await scenario.admin.apply(web(7));
    expect(sharesOf(scenario, web(7))).toEqual([2, 5]);
    expect(scenario.where(settings)).toEqual(['dev', 'prod']);
  });

  it.each([
    ['Spread', [2, 6]],
    ['Binpack', [undefined, 8]],
  ])('go by %s to where there is room, and stay while they have it', async (strategy, shares) => {
    const scenario = await startScenario();
    const { dev, prod } = scenario.agents;
    const web = deployment('web', { replicas: 8 });
    reportRoom(dev, 4);
    reportRoom(prod, 12);
    await scenario.admin.apply(web, subscription('app', [web], dynamic(strategy)));
    expect(sharesOf(scenario, web)).toEqual(shares);
    reportRoom(dev, 100);
    await scenario.wait(10);
    expect(sharesOf(scenario, web)).toEqual(shares);
  });

  it('that fit nowhere are still sent, and the Subscription says so', async () => {
    const scenario = await startScenario({ dev: {} });
    const web = deployment('web', { replicas: 5 });
    const app = subscription('app', [web], dynamic('Spread'));
    scenario.agents.dev.verdictOn = () => 'unhealthy';
    reportRoom(scenario.agents.dev, 2);
    await scenario.admin.apply(web, app);
    expect(sharesOf(scenario, web)).toEqual([5]);
    expect(await scenario.admin.condition(app, 'Scheduled')).toBe('InsufficientCapacity');
  });
});

describe('a cluster that is lost', () => {
  const web = deployment('web', { replicas: 12 });
  const app = subscription('app', [web], { schedulingStrategy: 'Dividing', failover: { afterSeconds: 60 } });

  async function losing(...names) {
    const scenario = await startScenario(alike(4));
    await scenario.admin.apply(web, app);
    await scenario.wait(30);
    for (const name of names) scenario.agents[name].stop();
    return scenario;
  }

  it('is replaced after its time, and not chosen again until the spec changes', async () => {
    const scenario = await losing('c1');
    await scenario.wait(55);
    expect(sharesOf(scenario, web)).toEqual([3, 3, 3, 3]);
    await scenario.wait(20);
    scenario.agents.c1.start();
    await scenario.wait(10);
    expect(sharesOf(scenario, web)).toEqual([undefined, 4, 4, 4]);
    await scenario.admin.patch(app, { spec: { failover: { afterSeconds: 61 } } });
    expect(sharesOf(scenario, web)).toEqual([3, 3, 3, 3]);
  });

  it('keeps its copies until the others are Ready, and is taken back if it returns first', async () => {
    const scenario = await losing('c1');
    scenario.agents.c2.verdictOn = ({ spec }) => (spec.replicas > 3 ? 'unhealthy' : 'healthy');
    await scenario.wait(120);
    expect(await scenario.admin.condition(delivery('app', 'c1'))).toBe('FailingOver');
    scenario.agents.c1.start();
    await scenario.wait(10);
    expect(sharesOf(scenario, web)).toEqual([3, 3, 3, 3]);
    expect(scenario.agents.c1.writes).not.toContain('delete Deployment.apps/shop/web');
  });

  it('is not replaced when much of the fleet is lost with it', async () => {
    const scenario = await losing('c1', 'c2');
    await scenario.wait(120);
    expect(sharesOf(scenario, web)).toEqual([3, 3, 3, 3]);
    expect(await scenario.admin.condition(app, 'Scheduled')).toBe('FailoverPaused');
  });
});
