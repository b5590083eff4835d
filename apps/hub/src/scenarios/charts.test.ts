import { CLUSTERNET_API, HELM, keyOf } from '@umbra/api';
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
  globalization,
  grant,
  job,
  manifest,
  override,
  secret,
  subscription,
  toClusters,
} from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const chartOf = (objects, spec = {}, name = 'app') =>
  manifest(CLUSTERNET_API, 'HelmChart', name, {
    spec: { repo: 'https://charts.example', chart: 'app', targetNamespace: 'shop', values: { objects }, ...spec },
  });
const hook = (object, events, weight = 0, policy?) =>
  [[HELM.hook, events], [HELM.hookWeight, String(weight)], ...(policy ? [[HELM.hookDeletePolicy, policy]] : [])].reduce(
    (marked, [name, value]) => annotated(marked, name, value),
    object,
  );
const web = (image = 'app:1') => deployment('web', { image });
const settings = configMap('settings');
const chart = chartOf([settings, web()]);
const app = subscription('app', [chart]);
const helmValues = (value, more = {}) => ({ overrides: [{ type: 'Helm', value: JSON.stringify(value), ...more }] });
/** Each run of a Job, and each version of anything else, in the order in which an agent was told of them. */
const told = ({ received }) => [
  ...new Map(
    received.flatMap(({ order }) =>
      order.action === 'apply' && !order.access ? [[order.digest, order.object.metadata.name]] : [],
    ),
  ).values(),
];
const stored = (world, collection) => [...world.replica(0).cache.list(collection)].length;

describe('a HelmChart', () => {
  it('is sent as what it renders, upgraded, and removed with nothing left on the hub', async () => {
    const { world, admin, where, contents, agents, wait } = await startScenario();
    await admin.apply(chart, app);
    expect([where(settings), where(chart), await admin.condition(app)]).toEqual([['dev', 'prod'], [], 'True']);
    await admin.apply(chartOf([web('app:2')]));
    expect([where(settings), contents(web()), await admin.condition(app)]).toEqual([[], ['app:2', 'app:2'], 'True']);
    expect(agents.dev.writes.slice(-2)).toEqual([`update ${keyOf(web())}`, `delete ${keyOf(settings)}`]);
    await admin.delete(app, chart);
    expect([where(web()), await admin.get(app)]).toEqual([[], undefined]);
    await wait(130);
    const collections = ['chart-releases', 'chart-renders', 'chart-objects', 'chart-archives', 'chart-versions'];
    expect(collections.filter((collection) => stored(world, collection) > 0)).toEqual([]);
  });

  it('keeps the archive of an earlier Revision for as long as that is kept', async () => {
    const { world, admin, wait } = await startScenario();
    await admin.apply(chart, subscription('app', [chart], { revisionHistoryLimit: 2, ...toClusters({ env: 'none' }) }));
    for (const version of ['2.0.0', '3.0.0', '4.0.0', '5.0.0']) await admin.apply(chartOf([], { version }));
    await wait(130);
    const versions = [...world.replica(0).cache.list('chart-versions')].map(({ value }) => value.version);
    expect([versions.includes('1.0.0'), versions.slice(-2), stored(world, 'chart-archives')]).toEqual([
      false,
      ['4.0.0', '5.0.0'],
      2 * versions.length,
    ]);
  });

  it('is Ready only while all that it rendered is healthy, and puts back what drifts', async () => {
    const { admin, agents, where, wait } = await startScenario();
    await admin.apply(chart, app);
    agents.prod.verdictOn = () => 'unhealthy';
    agents.prod.lose(settings);
    await wait(5);
    expect([where(settings), (await admin.condition(app)) === 'True']).toEqual([['dev', 'prod'], false]);
  });

  it('leaves clusters as they are while a render fails, and says why', async () => {
    const { admin, contents } = await startScenario();
    await admin.apply(chart, app);
    await admin.apply(chartOf([], { values: { fail: 'no such value' } }));
    expect([contents(web()), await admin.condition(app), await admin.condition(app, 'Stalled')]).toEqual([
      ['app:1', 'app:1'],
      'RenderFailed',
      'True',
    ]);
    expect(JSON.stringify(await admin.status(chart))).toContain('It fails for dev, prod. no such value');
    await admin.apply(chart);
    expect([await admin.condition(app), await admin.condition(chart)]).toEqual(['True', 'True']);
  });

  it('renders nothing again for a restart, a label, or a cluster that reconnects', async () => {
    const { world, admin, agents, wait } = await startScenario();
    await admin.apply(chartOf([web(), hook(job('migrate'), 'pre-upgrade')]), app);
    world.crash(0);
    await world.startReplica(0);
    await wait(20);
    await admin.patch(chart, { metadata: { labels: { team: 'shop' } } });
    expect([world.charts.renders, told(agents.dev), await admin.condition(app)]).toEqual([
      ['dev', 'prod'],
      ['web'],
      'True',
    ]);
  });

  it('keeps data, and what it marks to be kept', async () => {
    const { admin, where } = await startScenario();
    await admin.apply(chartOf([claim('data'), annotated(settings, HELM.resourcePolicy, 'keep'), web()]), app);
    await admin.delete(chart);
    expect([claim('data'), settings, web()].map((object) => where(object).length)).toEqual([2, 2, 0]);
  });

  it('changes nothing in a cluster that is frozen, or while paused', async () => {
    const { admin, contents } = await startScenario();
    await admin.apply(chart, app);
    await admin.patch(cluster('prod'), { spec: { frozen: true } });
    await admin.apply(chartOf([web('app:2')]));
    await admin.patch(app, { spec: { paused: true } });
    await admin.patch(cluster('prod'), { spec: { frozen: false } });
    expect(contents(web())).toEqual(['app:2', 'app:1']);
    await admin.patch(app, { spec: { paused: false } });
    expect(contents(web())).toEqual(['app:2', 'app:2']);
  });

  it('leaves a cluster that is no longer chosen, and comes to one that is', async () => {
    const { admin, where } = await startScenario();
    await admin.apply(chart, subscription('app', [chart], toClusters({ env: 'dev' })));
    await admin.apply(app);
    await admin.apply(subscription('app', [chart], toClusters({ env: 'prod' })));
    expect([where(web()), await admin.condition(app)]).toEqual([['prod'], 'True']);
  });

  it('moves between Subscriptions, and takes the place of templates, with nothing deleted', async () => {
    const { admin, agents, wait } = await startScenario();
    const other = subscription('other', [chart]);
    await admin.apply(web(), settings, subscription('app', [web(), settings]));
    await admin.apply(chart, app);
    await admin.apply(other);
    await admin.delete(app);
    await wait(10);
    expect([
      agents.dev.writes.filter((write) => write.startsWith('delete')),
      await admin.get(app),
      await admin.condition(other),
    ]).toEqual([[], undefined, 'True']);
  });

  it('shows in a plan what each cluster would see', async () => {
    const { admin } = await startScenario();
    await admin.apply(chart, app);
    const { groups } = await admin.plan(chartOf([web('app:2'), hook(job('migrate'), 'pre-upgrade')]));
    expect(
      groups.map(({ clusters, changes }) => [clusters, changes.map(({ action, object }) => `${action} ${object}`)]),
    ).toEqual([
      [
        ['dev', 'prod'],
        [
          `Update ${keyOf(chart)}`,
          `Update ${keyOf(web())}`,
          `Create ${keyOf(job('migrate'))}`,
          `Remove ${keyOf(settings)}`,
        ],
      ],
    ]);
  });
});

describe('the hooks of a chart', () => {
  const hooks = [
    hook(job('late'), 'pre-install,pre-upgrade', 5),
    hook(job('early'), 'pre-install', -5, 'hook-succeeded'),
    hook(job('after'), 'post-install,post-upgrade'),
    hook(job('before-removal'), 'pre-delete'),
    hook(job('after-removal'), 'post-delete', 0, 'hook-succeeded'),
    hook(job('back'), 'pre-rollback'),
  ];
  const hooked = (image?, spec?) => chartOf([...hooks, web(image)], spec);

  it('run by weight, once for each install, upgrade, undo and removal', async () => {
    const { admin, agents } = await startScenario();
    await admin.apply(hooked(), app);
    expect([told(agents.dev), agents.dev.has(job('early')), await admin.condition(app)]).toEqual([
      ['early', 'late', 'web', 'after'],
      false,
      'True',
    ]);
    await admin.apply(hooked('app:2'));
    expect(told(agents.dev).slice(4)).toEqual(['late', 'web', 'after']);
    await admin.act(app, 'undo');
    expect([told(agents.dev).slice(7), contentOf(agents.dev.get(web()))]).toEqual([['back'], 'app:1']);
    await admin.delete(app);
    expect(agents.dev.writes.slice(-4).map((write) => write.replace(/ .*\//, ' '))).toEqual([
      'create before-removal',
      'delete web',
      'create after-removal',
      'delete after-removal',
    ]);
    expect(await admin.get(app)).toBeUndefined();
  });

  it('hold the objects back while one runs, across a restart, and fail it after timeoutSeconds', async () => {
    const { world, admin, agents, contents, wait } = await startScenario();
    await admin.apply(hooked(), app);
    agents.prod.verdictOn = ({ kind }) => (kind === 'Job' ? 'unhealthy' : 'healthy');
    await admin.apply(hooked('app:2', { timeoutSeconds: 60 }));
    world.crash(0);
    await world.startReplica(0);
    await wait(60);
    expect([contents(web()), await admin.condition(delivery('app', 'prod'))]).toEqual([['app:2', 'app:1'], 'Timeout']);
    agents.prod.verdictOn = () => 'healthy';
    agents.prod.reconsider();
    await wait(10);
    expect([told(agents.prod).slice(4), await admin.condition(app)]).toEqual([['late', 'web', 'after'], 'True']);
  });

  it('end an upgrade when one fails, and run again at the next edit', async () => {
    const { admin, agents, contents } = await startScenario();
    await admin.apply(hooked(), app);
    agents.prod.verdictOn = ({ kind }) => (kind === 'Job' ? 'failed' : 'healthy');
    await admin.apply(hooked('app:2'));
    expect([contents(web()), await admin.condition(app)]).toEqual([['app:2', 'app:1'], 'HookFailed']);
    agents.prod.verdictOn = () => 'healthy';
    await admin.patch(chart, { metadata: { annotations: { retry: '1' } } });
    expect([contents(web()), told(agents.dev).length, await admin.condition(app)]).toEqual([
      ['app:2', 'app:2'],
      7,
      'True',
    ]);
  });

  it('follow the objects only once those are healthy, with wait', async () => {
    const { admin, agents, where } = await startScenario();
    agents.prod.verdictOn = ({ kind }) => (kind === 'Job' ? 'healthy' : 'unhealthy');
    await admin.apply(hooked('app:1', { wait: true }), app);
    expect(where(job('after'))).toEqual(['dev']);
  });

  it('do not run with disableHooks', async () => {
    const { admin, agents } = await startScenario();
    await admin.apply(hooked('app:1', { disableHooks: true }), app);
    await admin.delete(app);
    expect([told(agents.dev), await admin.get(app)]).toEqual([['web'], undefined]);
  });
});

describe('a chart in a rollout', () => {
  const waves = ['dev', 'prod'].map((env) => ({ name: env, clusterSelector: { matchLabels: { env } } }));
  const gated = subscription('app', [chart], { rollout: { waves, progressDeadlineSeconds: 20, onFailure: 'Undo' } });

  it('is undone in the first wave if what it renders is not healthy, and never reaches the second', async () => {
    const { admin, agents, contents, wait } = await startScenario();
    agents.dev.verdictOn = (object) => (contentOf(object) === 'bad' ? 'unhealthy' : 'healthy');
    await admin.apply(chart, gated);
    await wait(30);
    await admin.apply(chartOf([web('bad'), configMap('new')]));
    expect(contents(web())).toEqual(['bad', 'app:1']);
    await wait(60);
    expect([contents(web()), contents(settings), contents(configMap('new')), told(agents.prod)]).toEqual([
      ['app:1', 'app:1'],
      ['one', 'one'],
      [undefined, undefined],
      ['settings', 'web'],
    ]);
  });
});

describe('the values of a chart', () => {
  const values = (password) => secret('values', JSON.stringify({ objects: [configMap('login', password)] }));
  const fromSecret = chartOf(undefined, { valuesFrom: [{ kind: 'Secret', name: 'values', valuesKey: 'value' }] });

  it('come from overrides, by cluster', async () => {
    const { admin, contents } = await startScenario();
    await admin.apply(chart, app);
    await admin.apply(
      override(
        'prod',
        chart,
        {},
        { env: 'prod' },
        helmValues({ objects: [web('app:${cluster.name}')] }, { substitute: true }),
      ),
    );
    expect(contents(web())).toEqual(['app:1', 'app:prod']);
  });

  it('cannot make it another chart', async () => {
    const { admin } = await startScenario();
    await admin.apply(
      chart,
      app,
      globalization('other', chart, {}, helmValues({ spec: { chart: 'other' } }, { overrideChart: true })),
    );
    expect(await admin.why(chart, 'dev')).toContain('may not change spec.chart');
  });

  it('come from a Secret that is recorded in Revisions, and is not sent', async () => {
    const { admin, contents, where } = await startScenario();
    await admin.apply(values('first'), fromSecret, app);
    await admin.apply(values('second'));
    expect([
      contents(configMap('login')),
      where(values('')),
      await admin.condition(app),
      (await admin.status(app)).objects,
    ]).toEqual([['second', 'second'], [], 'True', 1]);
    expect(await admin.why(values(''), 'dev')).toMatch(/^ForChart/);
    await admin.act(app, 'undo');
    expect(contents(configMap('login'))).toEqual(['first', 'first']);
  });

  it('stay hidden, with what they render, from whoever may not read their Secret', async () => {
    const { admin, tenant } = await startScenario();
    const rules = [
      { apiGroups: ['apps.clusternet.io', 'umbra.dev', 'apps'], resources: ['*'], verbs: ['*'] },
      { apiGroups: [''], resources: ['configmaps'], verbs: ['*'] },
    ];
    await admin.apply(grant('tenant', {}, { role: undefined, rules }), values('hunter22'), fromSecret, app);
    await expect(tenant.apply(chartOf([], fromSecret.spec, 'mine'))).rejects.toThrow(
      'no Grant lets tenant read Secret shop/values',
    );
    const plan = JSON.stringify(
      await tenant.plan(override('more', chart, {}, {}, helmValues({ objects: [configMap('login', 'guess')] }))),
    );
    expect([plan.includes('hunter22'), plan.includes("the right to read the chart's Secrets")]).toEqual([false, true]);
    await admin.apply(secret('values', JSON.stringify({ fail: 'hunter22' })));
    const seen = JSON.stringify([await tenant.status(chart), await tenant.status(delivery('app', 'dev'))]);
    expect([seen.includes('hunter22'), seen.includes('RenderFailed')]).toEqual([false, true]);
  });
});

describe('a tenant with a chart', () => {
  const everything = clusterScoped('rbac.authorization.k8s.io/v1', 'ClusterRole', 'everything', {
    rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
  });

  it('sends a role with its binding, as far as their own rights go', async () => {
    const { admin, tenant } = await startScenario();
    const role = manifest('rbac.authorization.k8s.io/v1', 'Role', 'reader', {
      rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
    });
    const binding = manifest('rbac.authorization.k8s.io/v1', 'RoleBinding', 'reader', {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'reader' },
      subjects: [{ kind: 'ServiceAccount', name: 'web' }],
    });
    await admin.apply(grant('tenant', {}, { role: 'admin' }));
    await tenant.apply(chartOf([role, binding]), app);
    expect(await tenant.condition(app)).toBe('True');
  });

  it.each([
    ['their own Subscription', 'tenant', {}],
    ["an administrator's", 'admin', {}],
    ['one that delegates', 'admin', { delegate: true }],
  ])('sends none of it through %s, if one object is beyond them', async (_, owner, spec) => {
    const scenario = await startScenario();
    const { admin, tenant, where } = scenario;
    await admin.apply(grant('tenant', {}));
    await tenant.apply(chartOf([web(), everything]));
    await scenario[owner].apply(subscription('app', [chart], spec));
    expect([where(web()), where(everything), await admin.condition(app)]).toEqual([[], [], 'Forbidden']);
  });

  it('cannot remove through its values what they may only write', async () => {
    const { admin, tenant, where } = await startScenario();
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'create', 'patch'] }];
    await admin.apply(grant('tenant', {}, { role: undefined, rules }), chart, app);
    await tenant.apply(chartOf([settings]));
    expect([where(web()), await admin.condition(app)]).toEqual([['dev', 'prod'], 'Forbidden']);
  });

  it("cannot widen an administrator's chart through its values", async () => {
    const { admin, tenant, where } = await startScenario();
    await admin.apply(grant('tenant', {}), chart, app);
    await tenant.apply(override('more', chart, {}, {}, helmValues({ objects: [everything] })));
    expect([where(web()), where(everything), await admin.condition(app)]).toEqual([['dev', 'prod'], [], 'Forbidden']);
  });
});
