import { describe, expect, it } from 'vitest';
import {
  claim,
  cluster,
  configMap,
  delivery,
  deployment,
  grant,
  subscription,
  toClusters,
} from '../testing/manifests.js';
import { alike, DEV_AND_PROD, startScenario } from '../testing/scenario.js';
import { FACTS } from '../testing/scripted-agent.js';

const [settings, web] = [configMap('settings'), deployment('web', { replicas: 6 })];
const DRAIN = { spec: { unschedulable: true, drain: {} } };
const ONE_OF = {
  schedulingBySubGroup: true,
  subscribers: [{ clusterAffinity: {}, subGroupStrategy: { minClusters: 1 } }],
};
const sharesOf = ({ world }) => [...world.agents.values()].map((agent) => agent.get(web)?.spec.replicas);
const planOf = async ({ admin }, name = 'c1') => (await admin.view(cluster(name), 'drain')).items;

async function statusColumn({ world, admin }, name) {
  const { kinds, strategy } = world.replica();
  const [status] = strategy(kinds.byGroupKind('Cluster.umbra.dev')).columns;
  return status.cell(await admin.get(cluster(name)));
}

describe('a cordoned cluster', () => {
  it('keeps what it has, takes edits, and gets no new Subscription until it is uncordoned', async () => {
    const scenario = await startScenario();
    const { admin, where, contents } = scenario;
    await admin.apply(settings, subscription('old', [settings]));
    await admin.patch(cluster('prod'), { spec: { unschedulable: true, frozen: true } });
    expect(await statusColumn(scenario, 'prod')).toBe('Ready,Cordoned,Frozen');
    await admin.patch(cluster('prod'), { spec: { frozen: null } });
    await admin.apply(configMap('settings', 'two'), web, subscription('new', [web]));
    expect([contents(settings), where(web)]).toEqual([['two', 'two'], ['dev']]);
    expect(await admin.why(web, 'prod')).toContain('umbra.dev/unschedulable');
    await admin.patch(cluster('prod'), { spec: { unschedulable: null } });
    expect([where(web), await statusColumn(scenario, 'prod')]).toEqual([['dev', 'prod'], 'Ready']);
  });
});

describe('a drain', () => {
  it('is planned without changing anything, and then does as planned', async () => {
    const scenario = await startScenario(DEV_AND_PROD);
    const { admin, where } = scenario;
    const [data, logs, single] = [claim('data'), configMap('logs'), configMap('single')];
    const clusterTolerations = [{ key: 'umbra.dev/drain', operator: 'Exists' }];
    await admin.apply(settings, web, data, logs, single);
    await admin.apply(
      subscription('divided', [web], { schedulingStrategy: 'Dividing' }),
      subscription('everywhere', [settings]),
      subscription('logs', [logs], { clusterTolerations }),
      subscription('one-of', [single], ONE_OF),
      subscription('only-here', [data], toClusters({ env: 'dev' })),
    );
    expect(await planOf(scenario, 'dev')).toMatchObject([
      { name: 'divided', outcome: 'Move', clusters: ['prod'], notes: [] },
      { name: 'everywhere', outcome: 'Remove', clusters: ['prod'] },
      { name: 'logs', outcome: 'Stay' },
      { name: 'one-of', outcome: 'Move', clusters: ['prod'] },
      {
        name: 'only-here',
        outcome: 'Stop',
        clusters: [],
        notes: [expect.stringMatching(/^No data moves with .*data/)],
      },
    ]);
    expect(sharesOf(scenario)).toEqual([3, 3]);

    await admin.patch(cluster('dev'), DRAIN);
    expect(sharesOf(scenario)).toEqual([undefined, 6]);
    expect([settings, single, logs].map(where)).toEqual([['prod'], ['prod'], ['dev', 'prod']]);
    expect(await planOf(scenario, 'dev')).toMatchObject([{ name: 'logs' }]);
    expect(await statusColumn(scenario, 'dev')).toBe('Ready,Drained');
  });

  async function stuck() {
    const scenario = await startScenario(alike(3));
    await scenario.admin.apply(web, subscription('app', [web], { schedulingStrategy: 'Dividing' }));
    scenario.agents.c2.verdictOn = ({ spec }) => (spec?.replicas > 2 ? 'unhealthy' : 'healthy');
    await scenario.admin.patch(cluster('c1'), DRAIN);
    await scenario.wait(600);
    return scenario;
  }

  it('removes nothing until the replacements are ready, even across a crash, and says what it waits for', async () => {
    const scenario = await stuck();
    scenario.world.crash(0);
    await scenario.world.startReplica(0);
    await scenario.wait(60);
    expect(sharesOf(scenario)).toEqual([2, 3, 3]);
    expect(await planOf(scenario)).toMatchObject([{ outcome: 'Move', waitsFor: 'it is not yet ready in c2' }]);
    expect(await scenario.admin.condition(delivery('app', 'c1'))).toBe('Draining');
    expect(await statusColumn(scenario, 'c1')).toBe('Ready,Draining');
    scenario.agents.c2.verdictOn = () => 'healthy';
    scenario.agents.c2.reconsider();
    await scenario.wait(10);
    expect(sharesOf(scenario)).toEqual([undefined, 3, 3]);
  });

  it('is called off by uncordoning, with nothing deleted', async () => {
    const scenario = await stuck();
    await scenario.admin.patch(cluster('c1'), { spec: { unschedulable: null, drain: null } });
    expect(sharesOf(scenario)).toEqual([2, 2, 2]);
    expect(scenario.agents.c1.writes).not.toContain('delete Deployment.apps/shop/web');
  });

  it('waits for no replacement when forced', async () => {
    const scenario = await stuck();
    await scenario.admin.patch(cluster('c1'), { spec: { drain: { force: true } } });
    expect(sharesOf(scenario)).toEqual([undefined, 3, 3]);
  });

  it("leaves Grants' roles unless it is forced", async () => {
    const { admin } = await startScenario();
    await admin.apply(grant('tenant', { env: 'dev' }, { proxy: true }));
    await admin.patch(cluster('dev'), DRAIN);
    expect(await admin.view(cluster('dev'), 'drain')).toEqual({ items: [], hasRoles: true });
    await admin.patch(cluster('dev'), { spec: { drain: { force: true } } });
    expect(await admin.view(cluster('dev'), 'drain')).toEqual({ items: [], hasRoles: false });
  });

  it('of many clusters at once still waits for the removal to be approved', async () => {
    const scenario = await startScenario(alike(3));
    const spec = { schedulingStrategy: 'Dividing', removalApproval: { minClusters: 2 } };
    await scenario.admin.apply(web, subscription('app', [web], spec));
    for (const name of ['c1', 'c2']) await scenario.admin.patch(cluster(name), DRAIN);
    await scenario.wait(120);
    expect(sharesOf(scenario)).toEqual([undefined, 3, 6]);
    expect(await planOf(scenario, 'c2')).toMatchObject([{ waitsFor: expect.stringContaining('approve') }]);
  });

  it('is not over while the cluster is offline', async () => {
    const scenario = await startScenario(alike(2));
    await scenario.admin.apply(settings, subscription('app', [settings]));
    scenario.agents.c1.stop();
    await scenario.admin.patch(cluster('c1'), DRAIN);
    expect(await planOf(scenario)).toMatchObject([{ waitsFor: 'the cluster is not Ready' }]);
    expect(await statusColumn(scenario, 'c1')).toBe('Offline,Draining');
  });

  it('is planned only for administrators', async () => {
    const { admin, tenant } = await startScenario();
    await admin.apply(grant('tenant', { env: 'dev' }));
    await expect(tenant.view(cluster('dev'), 'drain')).rejects.toMatchObject({ code: 403 });
  });
});

it("leaves a deleted Cluster's workloads running, and starts its replicas elsewhere", async () => {
  const scenario = await startScenario(alike(2));
  await scenario.admin.apply(web, subscription('app', [web], { schedulingStrategy: 'Dividing' }));
  await scenario.admin.delete(cluster('c1'));
  expect(sharesOf(scenario)).toEqual([3, 6]);
});

it.each([
  [{ agentVersion: '0.0.9' }, 'Ready,AgentOutdated'],
  [{ abilities: [] }, 'Ready,AgentOutdated'],
  [{ agentVersion: '10.0.0' }, 'Ready'],
  [{ denied: [{ name: 'Lease', reason: 'leases are forbidden' }] }, 'Ready'],
])('shows a cluster whose agent reports %j as %s', async (differences, shown) => {
  const scenario = await startScenario(alike(1));
  scenario.agents.c1.send({ type: 'facts', facts: { ...FACTS, ...differences } });
  await scenario.wait(1);
  expect(await statusColumn(scenario, 'c1')).toBe(shown);
});
