import { keyOf } from '@umbra/api';
import { conditionOf } from '@umbra/interpreter';
import { describe, expect, it } from 'vitest';
import {
  clusterScoped,
  configMap,
  delivery,
  deployment,
  grant,
  labelled,
  manifest,
  secret,
  subscription,
  toClusters,
  withLabels,
} from '../testing/manifests.js';
import { Person, startScenario } from '../testing/scenario.js';

const released = (object) => labelled(object, { release: 'yes' });
const [settings, password] = [configMap('settings'), secret('password')];
const web = (image = 'v1', uses = [settings]) => released(deployment('web', { image, uses }));
const app = subscription('app', [withLabels({ release: 'yes' })]);
const unlabel = { metadata: { labels: null } };

/** An administrator sends a Deployment and its ConfigMap to dev and prod. The tenant may edit in dev only. */
async function withTenant(spec = {}) {
  const scenario = await startScenario();
  await scenario.admin.apply(grant('tenant', { env: 'dev' }), settings, web(), {
    ...app,
    spec: { ...app.spec, ...spec },
  });
  scenario.agents.prod.writes.length = 0;
  return scenario;
}

describe('a removal by someone with no rights in a cluster', () => {
  it('takes neither the object nor its dependencies from it', async () => {
    const { tenant, agents, where } = await withTenant();
    await tenant.patch(web(), unlabel);
    expect([where(web()), where(settings), agents.prod.writes]).toEqual([['prod'], ['prod'], []]);
  });

  it('stays denied once the template is gone, a Grant is edited and the hub restarts, and says why', async () => {
    const { world, admin, tenant, agents, wait } = await withTenant();
    await tenant.patch(web(), unlabel);
    await tenant.delete(web());
    await admin.apply(grant('someone', {}));
    world.crash(0);
    await world.startReplica(0);
    await wait(700);
    expect(agents.prod.writes).toEqual([]);
    expect((await admin.status(delivery('app', 'prod'))).problems).toContainEqual({
      object: keyOf(web()),
      reason: 'Forbidden',
      message: 'no Grant lets tenant delete Deployment shop/web in prod',
    });
  });

  it.each([
    ['deletes the template at once', ({ tenant }) => tenant.delete(web())],
    [
      'an administrator edits something else in it at once',
      ({ admin }) => admin.patch(web(), { spec: { replicas: 2 } }),
    ],
    [
      'makes it again with no label',
      async ({ tenant }) => {
        await tenant.quickly.delete(web());
        await tenant.apply(deployment('web'));
      },
    ],
  ])('is not laundered if the tenant relabels it and %s', async (_what, then) => {
    const scenario = await withTenant();
    await scenario.tenant.quickly.patch(web(), unlabel);
    await then(scenario);
    expect([scenario.where(web()), scenario.agents.prod.writes]).toEqual([['prod'], []]);
  });

  it('is not laundered through the garbage collector', async () => {
    const { admin, tenant, agents, where } = await withTenant();
    const owner = configMap('owner');
    await admin.apply(owner);
    const { uid } = (await admin.get(owner)).metadata;
    await admin.patch(web(), {
      metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid }] },
    });
    await tenant.delete(owner);
    expect([await admin.get(web()), where(web()), agents.prod.writes]).toEqual([undefined, ['prod'], []]);
  });

  it('is still repaired, and does not send the object to a cluster that joins', async () => {
    const { world, tenant, agents, wait } = await withTenant();
    await tenant.patch(web(), unlabel);
    agents.prod.lose(web());
    const late = await world.join('late', { env: 'prod' });
    await wait(10);
    expect([agents.prod.has(web()), late.has(web())]).toEqual([true, false]);
  });

  it.each([
    ['promotes it', (admin) => admin.act(app, 'promote')],
    ['deletes the template', (admin) => admin.delete(web())],
  ])('goes ahead when an administrator %s', async (_what, vouch) => {
    const { admin, tenant, where } = await withTenant();
    await tenant.patch(web(), unlabel);
    await vouch(admin);
    expect(where(web())).toEqual([]);
  });

  it('is not forgotten because of a late report of an earlier removal', async () => {
    const { admin, tenant, agents, where, wait } = await withTenant();
    agents.prod.reportDelayMs = 6000;
    const extra = released(configMap('extra'));
    await admin.apply(extra);
    await admin.quickly.delete(extra);
    await wait(2.5);
    await admin.quickly.apply(extra);
    await wait(0.1);
    await tenant.patch(extra, unlabel);
    await wait(20);
    await admin.act(app, 'promote');
    expect(where(extra)).toEqual([]);
  });

  it('goes ahead under a Subscription that delegates', async () => {
    const { tenant, where } = await withTenant({ delegate: true });
    await tenant.patch(web(), unlabel);
    expect([where(web()), where(settings)]).toEqual([[], []]);
  });
});

it('refuses to narrow a Subscription that has yet to be placed, as it would once it is', async () => {
  const { admin, tenant } = await startScenario();
  await admin.apply(grant('tenant', { env: 'dev' }), web());
  await admin.quickly.apply(app);
  await expect(tenant.patch(app, { spec: toClusters({ env: 'dev' }) })).rejects.toThrow('in prod');
});

describe('an edit by someone with no rights in a cluster', () => {
  it('neither brings a dependency there nor takes one away', async () => {
    const { admin, tenant, agents, where } = await withTenant();
    await admin.apply(password);
    await tenant.apply(web('v2', [password]));
    expect([where(password), where(settings), agents.prod.writes]).toEqual([['dev'], ['prod'], []]);
  });

  it('holds only that object and its dependencies, which are repaired, also after many Revisions', async () => {
    const { admin, tenant, agents, contents, wait } = await withTenant({ revisionHistoryLimit: 1 });
    await tenant.apply(web('v2'));
    await admin.apply(configMap('settings', 'two'));
    for (const value of ['a', 'b', 'c']) await admin.apply(released(configMap('other', value)));
    agents.prod.stop();
    agents.prod.objects.clear();
    agents.prod.start();
    await wait(10);
    expect([web(), settings, configMap('other')].map(contents)).toEqual([
      ['v2', 'v1'],
      ['two', 'one'],
      ['c', 'c'],
    ]);
    expect(await admin.status(delivery('app', 'prod'))).toMatchObject({
      revision: 6,
      currentRevision: 1,
      problems: [
        { object: keyOf(web()), reason: 'Forbidden' },
        { object: keyOf(settings), reason: 'Forbidden' },
      ],
    });
  });

  it('is not promoted by someone who reviewed the Revision before it', async () => {
    const { admin, tenant, contents } = await withTenant();
    await tenant.apply(web('v2'));
    await tenant.apply(web('v3'));
    await expect(admin.act(app, 'promote', { revision: 2 })).rejects.toThrow('it is now at Revision 3, not 2');
    expect(contents(web())).toEqual(['v3', 'v1']);
    await admin.act(app, 'promote', { revision: 3 });
    expect(contents(web())).toEqual(['v3', 'v3']);
  });

  it('goes once it is promoted, which vouches for no later edit', async () => {
    const { admin, tenant, contents } = await withTenant();
    await tenant.apply(web('v2'));
    expect((await tenant.act(app, 'promote')).message).toMatch(/^nothing/);
    expect((await admin.act(app, 'promote')).groups).toMatchObject([
      { clusters: ['prod'], changes: [{ action: 'Update' }] },
    ]);
    await tenant.apply(web('v3'));
    expect(contents(web())).toEqual(['v3', 'v2']);
  });

  it('does not take back an edit that was sent a moment before, and is in no Revision', async () => {
    const { admin, tenant, agents, contents, wait } = await withTenant();
    agents.prod.reportDelayMs = 500;
    await admin.quickly.apply(web('v2'));
    await wait(0.1);
    await tenant.apply(web('v3'));
    expect([contents(web()), agents.prod.writes]).toEqual([['v3', 'v2'], [`update ${keyOf(web())}`]]);
  });

  it('does not bring back what an administrator has removed', async () => {
    const { admin, tenant, where } = await withTenant();
    await admin.delete(web());
    await tenant.apply(web('v2'));
    expect(where(web())).toEqual(['dev']);
  });
});

describe('an author who has lost their rights', () => {
  it('has what they sent left as it is, and is named until someone takes it over', async () => {
    const { admin, tenant, agents, contents, wait } = await withTenant();
    await tenant.apply(web('v2'));
    await admin.delete(grant('tenant', {}));
    expect(contents(web())).toEqual(['v2', 'v1']);
    agents.dev.lose(web());
    await wait(10);
    expect(agents.dev.has(web())).toBe(false);
    const missing = 'no Grant lets tenant write Deployment shop/web in dev';
    expect(await admin.why(web(), 'dev')).toContain(missing);
    expect(conditionOf(await admin.get(app), 'Stalled').message).toContain(missing);
    await admin.act(web(), 'chown');
    expect([contents(web()), await admin.condition(app)]).toEqual([['v2', 'v2'], 'True']);
  });

  it('has their Subscription taken over, though not by someone with fewer rights', async () => {
    const { world, admin, tenant, contents } = await startScenario();
    await admin.apply(grant('tenant', {}), grant('junior', { env: 'dev' }), web('v1', []));
    await tenant.apply(app);
    await admin.delete(grant('tenant', {}));
    await admin.apply(web('v2', []));
    expect(contents(web())).toEqual(['v1', 'v1']);
    const junior = new Person(world, world.caller('junior'));
    await expect(junior.act(app, 'chown')).rejects.toThrow(/no Grant lets junior .* in prod/);
    await expect(junior.act(web(), 'chown')).rejects.toThrow(/no Grant lets junior .* in prod/);
    await admin.act(app, 'chown');
    expect(contents(web())).toEqual(['v2', 'v2']);
  });
});

describe('a Subscription that may not send an object', () => {
  const binding = manifest('rbac.authorization.k8s.io/v1', 'RoleBinding', 'admins', {
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ apiGroup: 'rbac.authorization.k8s.io', kind: 'User', name: 'tenant' }],
  });

  it.each([
    ['keep', {}],
    ['hold', { paused: true }],
  ])('cannot %s it, and can still be deleted', async (_verb, spec) => {
    const { admin, tenant, where } = await startScenario();
    const [rbac, all] = [
      subscription('rbac', [binding]),
      subscription('all', [{ kind: '*' }], { ...toClusters({ env: 'dev' }), ...spec }),
    ];
    await admin.apply(grant('tenant', { env: 'dev' }), binding, rbac);
    await tenant.apply(all);
    await admin.delete(rbac);
    expect(where(binding)).toEqual([]);
    await tenant.delete(all);
    expect(await admin.get(all)).toBeUndefined();
  });
});

it("gives an implied Namespace its template's labels only on the rights to write it", async () => {
  const { admin, tenant, agents } = await startScenario();
  const labels = { 'pod-security.kubernetes.io/enforce': 'privileged' };
  await admin.apply(
    grant('tenant', {}),
    labelled(clusterScoped('v1', 'Namespace', 'shop'), labels),
    settings,
    password,
  );
  await admin.apply(subscription('admins', [settings]));
  await tenant.apply(subscription('tenants', [password]));
  expect(agents.dev.orderFor(settings).namespaceLabels).toMatchObject(labels);
  expect(agents.dev.orderFor(password).namespaceLabels).toBeUndefined();
});
