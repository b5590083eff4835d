import { withValueAt } from '@umbra/kube';
import { describe, expect, it } from 'vitest';
import {
  annotated,
  claim,
  cluster,
  clusterScoped,
  configMap,
  contentOf,
  delivery,
  deployment,
  grant,
  job,
  labelled,
  override,
  secret,
  subscription,
} from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const web = (image, uses = []) => deployment('web', { image, uses });
const inPhase = (object, phase) => annotated(object, 'umbra.dev/phase', String(phase));
const recreated = (object) => annotated(object, 'umbra.dev/on-change', 'Recreate');
const app = subscription('app', [web()]);

function judge(agent, verdictOn) {
  agent.verdictOn = verdictOn;
  agent.reconsider();
}

describe('dependsOn', () => {
  const controller = (image) => deployment('operator', { image });
  const operator = subscription('operator', [controller()]);
  const dependent = subscription('app', [web()], { dependsOn: [{ name: 'operator' }] });

  it('holds each cluster until the other Subscription is Ready there, and says so', async () => {
    const { admin, agents, where, wait } = await startScenario();
    await admin.apply(web('v1'), dependent);
    expect([where(web()), await admin.condition(app)]).toEqual([[], 'WaitingForDependency']);
    agents.prod.verdictOn = () => 'unhealthy';
    await admin.apply(controller('v1'), operator);
    expect(where(web())).toEqual(['dev']);
    expect(await admin.why(web(), 'prod')).toContain('waits for Subscription shop/operator to be Ready in prod');
    judge(agents.prod, () => 'healthy');
    await wait(10);
    expect([where(web()), await admin.condition(app)]).toEqual([['dev', 'prod'], 'True']);
  });

  it('holds a change that comes in one file with the other, and goes on repairing', async () => {
    const { admin, agents, contents, wait } = await startScenario();
    await admin.apply(controller('v1'), operator, web('v1'), dependent);
    agents.prod.verdictOn = (object) => (object.metadata.name === 'operator' ? 'unhealthy' : 'healthy');
    await admin.apply(controller('v2'), web('v2'));
    agents.prod.lose(web());
    await wait(10);
    expect(contents(web())).toEqual(['v2', 'v1']);
  });

  it('says the same of a Subscription in another namespace, whether it is missing or unwell', async () => {
    const { admin, agents } = await startScenario();
    const elsewhere = (object) => withValueAt(object, ['metadata', 'namespace'], 'platform');
    await admin.apply(
      web('v1'),
      subscription('app', [web()], { dependsOn: [{ name: 'operator', namespace: 'platform' }] }),
    );
    const whenMissing = await admin.why(web(), 'dev');
    agents.dev.verdictOn = () => 'refused';
    await admin.apply(clusterScoped('v1', 'Namespace', 'platform'));
    await admin.apply(elsewhere(controller('v1')), elsewhere(subscription('operator', [elsewhere(controller())])));
    expect([await admin.why(web(), 'dev'), await admin.why(web(), 'prod')]).toEqual([
      whenMissing,
      expect.stringContaining('Ready: '),
    ]);
  });

  it('is not a failure of the wave that it holds', async () => {
    const { admin, wait } = await startScenario();
    const rollout = { waves: [{ count: 1 }], progressDeadlineSeconds: 20 };
    await admin.apply(web('v1'), subscription('app', [web()], { dependsOn: [{ name: 'operator' }], rollout }));
    await wait(100);
    expect(await admin.condition(app, 'RolledOut')).toBe('WaitingForDependency');
    await admin.apply(controller('v1'), operator);
    expect(await admin.condition(app, 'RolledOut')).toBe('True');
  });

  it('refuses a cycle', async () => {
    const { admin } = await startScenario();
    const needs = (name, other) => subscription(name, [web()], { dependsOn: [{ name: other }] });
    await admin.apply(needs('a', 'b'), needs('b', 'c'));
    await expect(admin.apply(needs('c', 'a'))).rejects.toThrow('leads back');
    await expect(admin.apply(needs('d', 'd'))).rejects.toThrow('leads back');
  });
});

describe('phases', () => {
  const login = secret('login');
  const migration = (image) => recreated(inPhase(job('migrate', { image, uses: [login] }), -1));
  const both = (spec) => subscription('app', [web(), migration(), login], spec);

  it.each([{}, { rollout: { waves: [{ percent: 100 }] } }])(
    'run a migration, with what it needs, before its workload, under %j',
    async (spec) => {
      const { admin, agents, contents, where, wait } = await startScenario();
      const stall = (image) => (object) =>
        object.kind === 'Job' && contentOf(object) === image ? 'unhealthy' : 'healthy';
      agents.prod.verdictOn = stall('v1');
      await admin.apply(login, web('v1'), migration('v1'), both(spec));
      expect([where(login), where(migration()), where(web())]).toEqual([['dev', 'prod'], ['dev', 'prod'], ['dev']]);
      expect(await admin.why(web(), 'prod')).toContain('waits for Job shop/migrate, of phase -1');
      judge(agents.prod, stall('v2'));
      await admin.apply(web('v2'), migration('v2'));
      expect(contents(web())[1]).not.toBe('v2');
      expect(await admin.condition(delivery('app', 'prod'))).toBe('Running');
      judge(agents.prod, () => 'healthy');
      await wait(10);
      expect([contents(web()), await admin.condition(app)]).toEqual([['v2', 'v2'], 'True']);
    },
  );

  it('remove nothing that a waiting object is to take the place of', async () => {
    const { admin, agents, where } = await startScenario();
    const next = deployment('next');
    await admin.apply(login, web('v1'), migration('v1'), both());
    agents.prod.verdictOn = ({ kind }) => (kind === 'Job' ? 'failed' : 'healthy');
    await admin.apply(next, migration('v2'), subscription('app', [next, migration(), login]));
    expect([where(web()), where(next)]).toEqual([['prod'], ['dev']]);
  });
});

describe('a frozen cluster', () => {
  it('is repaired, and otherwise stays as it is until it thaws', async () => {
    const { admin, agents, contents, where, wait } = await startScenario();
    const [old, added] = [configMap('old'), configMap('added')];
    await admin.apply(web('v1'), old, subscription('app', [{ kind: '*' }]));
    await admin.patch(cluster('prod'), { spec: { frozen: true } });
    await admin.apply(web('v2'), added);
    await admin.delete(old);
    agents.prod.lose(web());
    await wait(10);
    expect([contents(web()), where(old), where(added)]).toEqual([['v2', 'v1'], ['prod'], ['dev']]);
    expect([await admin.condition(app), (await admin.status(delivery('app', 'prod'))).revision]).toEqual(['Frozen', 1]);
    await admin.patch(cluster('prod'), { spec: { frozen: false } });
    expect([contents(web()), where(old), where(added)]).toEqual([['v2', 'v2'], [], ['dev', 'prod']]);
  });

  it('keeps the objects of a Subscription that is deleted', async () => {
    const { admin, where } = await startScenario();
    await admin.apply(web('v1'), app);
    await admin.patch(cluster('prod'), { spec: { frozen: true } });
    await admin.delete(app);
    expect([where(web()), (await admin.status(delivery('app', 'prod'))).problems]).toMatchObject([
      ['prod'],
      [{ message: 'the cluster is frozen' }],
    ]);
    await admin.patch(cluster('prod'), { spec: { frozen: false } });
    expect([where(web()), await admin.get(app)]).toEqual([[], undefined]);
  });
});

describe('restart-on-change', () => {
  const settings = configMap('settings');
  const restarting = annotated(web('v1', [settings]), 'umbra.dev/restart-on-change', 'true');
  const restarts = (agent) => agent.writes.filter((write) => write.startsWith('update Deployment')).length;

  it('restarts a workload where the data changes, after the cluster has taken it', async () => {
    const { admin, agents } = await startScenario();
    await admin.apply(settings, restarting, app);
    await admin.apply(labelled(settings, { team: 'shop' }));
    await admin.apply(override('prod', settings, { data: { value: 'two' } }, { env: 'prod' }));
    expect([restarts(agents.dev), agents.prod.writes.slice(-2)]).toEqual([
      0,
      ['update ConfigMap/shop/settings', 'update Deployment.apps/shop/web'],
    ]);
    expect(restarts(agents.prod)).toBe(1);
  });

  it('restarts nothing where the change is refused, or is held for want of a right', async () => {
    const { admin, tenant, agents } = await startScenario();
    await admin.apply(grant('tenant', { env: 'dev' }), settings, restarting, app);
    agents.dev.verdictOn = ({ kind }) => (kind === 'ConfigMap' ? 'refused' : 'healthy');
    await tenant.apply(configMap('settings', 'two'));
    expect([restarts(agents.dev), restarts(agents.prod)]).toEqual([0, 0]);
  });
});

describe('on-change: Recreate', () => {
  it('has the hub accept what cannot change in place, and gives each spec of a Job its own run', async () => {
    const { admin, agents } = await startScenario();
    await admin.apply(job('plain'), recreated(job('migrate')), subscription('app', [{ kind: '*' }]));
    const uid = () => agents.dev.orderFor(job('migrate')).templateUid;
    const first = uid();
    await admin.apply(labelled(recreated(job('migrate')), { team: 'shop' }));
    expect(uid()).toBe(first);
    await admin.apply(recreated(job('migrate', { image: 'v2' })));
    expect(uid()).not.toBe(first);
    await expect(admin.apply(job('plain', { image: 'v2' }))).rejects.toThrow(/spec\.template: .*field is immutable/);
  });

  it("lets a Deployment's selector change, which is refused without it", async () => {
    const { admin } = await startScenario();
    await admin.apply(web('v1'), app);
    const labels = { tier: 'front' };
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels } } };
    await expect(admin.patch(web(), { spec })).rejects.toThrow(/spec\.selector: .*field is immutable/);
    await admin.patch(web(), { metadata: recreated(web()).metadata, spec });
  });
});

it.each([
  [recreated(claim('data')), 'holds data'],
  [annotated(web('v1'), 'umbra.dev/on-change', 'Replace'), 'must be "Recreate"'],
  [inPhase(web('v1'), 'first'), 'a whole number'],
  [annotated(web('v1'), 'umbra.dev/restart-on-change', 'yes'), '"true" or "false"'],
])('refuses an annotation that would be disregarded or do harm (%#)', async (object, why) => {
  const { admin } = await startScenario({});
  await expect(admin.apply(object)).rejects.toThrow(why);
});
