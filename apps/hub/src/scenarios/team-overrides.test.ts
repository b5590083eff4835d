import { describe, expect, it } from 'vitest';
import {
  configMap,
  globalization,
  grant,
  labelled,
  localization,
  manifest,
  override,
  revision,
  secret,
  subscription,
} from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const settings = configMap('settings');
const app = subscription('app', [settings]);
const setting = (value) => ({ data: { value } });
const PROD = { env: 'prod' };

describe('an Override', () => {
  it('is written by a tenant with the role edit, and applies at once in its clusters', async () => {
    const { admin, tenant, contents } = await startScenario();
    await admin.apply(grant('tenant', {}));
    await tenant.apply(settings, app);
    const own = override('prod', settings, setting('ours'), PROD);
    await tenant.apply(own);
    expect([contents(settings), await tenant.condition(own, 'Matched')]).toEqual([['one', 'ours'], 'True']);
    await tenant.delete(own);
    expect(contents(settings)).toEqual(['one', 'one']);
  });

  it('runs before Globalizations and Localizations, as `why` and a plan say', async () => {
    const { admin, contents } = await startScenario();
    await admin.apply(settings, app, localization('prod', 'local', settings, { data: { other: 'x' } }));
    await admin.apply(globalization('global', settings, setting('global'), { priority: 1 }));
    await admin.apply(override('own', settings, setting('ours'), {}, { priority: 1000 }));
    const order = ['Override shop/own', 'Globalization global', 'Localization cluster-prod/local'];
    expect(contents(settings)).toEqual(['global', 'global']);
    expect((await admin.why(settings, 'prod')).match(/(?<=Overridden: ).*(?= applies)/g)).toEqual(order);
    const { groups } = await admin.plan(labelled(settings, { new: 'label' }));
    expect(groups.find(({ clusters }) => clusters.includes('prod')).changes[0].overrides).toEqual(order);
  });

  it('is one of many, whose result follows when one is added, edited, narrowed or deleted at any place', async () => {
    const { admin, contents } = await startScenario();
    const step = (at, value = `step ${at}`, clusters = {}) =>
      override(`step-${at}`, settings, setting(value), clusters, { priority: at });
    await admin.apply(settings, app);
    for (let at = 10; at < 22; at++) await admin.apply(step(at));
    expect(contents(settings)).toEqual(['step 21', 'step 21']);
    await admin.apply(step(1));
    expect(contents(settings)).toEqual(['step 21', 'step 21']);
    await admin.apply(step(21, 'edited'));
    expect(contents(settings)).toEqual(['edited', 'edited']);
    await admin.apply(step(21, 'edited', PROD));
    expect(contents(settings)).toEqual(['step 20', 'edited']);
    await admin.delete(step(21));
    await admin.delete(step(20));
    expect(contents(settings)).toEqual(['step 19', 'step 19']);
  });

  it('finds templates by their labels, as those come and go', async () => {
    const { admin, contents } = await startScenario();
    const feed = { apiVersion: 'v1', kind: 'ConfigMap', labelSelector: { matchLabels: { role: 'settings' } } };
    const byLabel = override('hashed', settings, setting('ours'), PROD, { feed });
    await admin.apply(byLabel, settings, subscription('app', [{ kind: '*' }]));
    expect(await admin.condition(byLabel, 'Matched')).toBe('FeedNotFound');
    const hashed = configMap('settings-7f2k');
    await admin.apply(labelled(hashed, { role: 'settings' }));
    expect([contents(hashed), contents(settings)]).toEqual([
      ['one', 'ours'],
      ['one', 'one'],
    ]);
    await admin.apply(labelled(hashed, { role: 'other' }));
    expect([contents(hashed), await admin.condition(byLabel, 'Matched')]).toEqual([['one', 'one'], 'FeedNotFound']);
  });

  it('changes only what it names in a file of a ConfigMap', async () => {
    const { admin, contents } = await startScenario();
    const file = (level) =>
      `# Ours\r\ncountry: NO\r\nversion: 1.10\r\non: push\r\nzip: 01234\r\npassword: !secret db\r\nlevel: ${level}\r\n`;
    const overrides = [{ type: 'FieldMergePatch', fieldPath: '/data/value', value: '{"level": "debug"}' }];
    await admin.apply(configMap('settings', file('info')), app, override('level', settings, {}, PROD, { overrides }));
    expect(contents(settings)).toEqual([file('info'), file('debug')]);
  });

  it('passes the waves like any other change', async () => {
    const { admin, contents, wait } = await startScenario();
    await admin.apply(
      settings,
      subscription('app', [settings], { rollout: { waves: [{ count: 1 }], soakSeconds: 60 } }),
    );
    await wait(60);
    await admin.apply(override('all', settings, setting('ours')));
    expect(contents(settings)).toEqual(['ours', 'one']);
    await wait(60);
    expect(contents(settings)).toEqual(['ours', 'ours']);
  });

  it('is held where its writer has no Grant until it is promoted, and then cannot be taken away by them', async () => {
    const { admin, tenant, contents } = await startScenario();
    await admin.apply(grant('tenant', { env: 'dev' }), settings, app);
    const own = override('all', settings, setting('ours'));
    await tenant.apply(own);
    expect(contents(settings)).toEqual(['ours', 'one']);
    await admin.act(app, 'promote');
    expect(contents(settings)).toEqual(['ours', 'ours']);
    await expect(tenant.delete(own)).rejects.toThrow('in effect in prod');
    await expect(tenant.apply(override('all', settings, setting('ours'), { env: 'dev' }))).rejects.toThrow(
      'in effect in prod',
    );
  });

  it('cannot raise the rights of a Role under delegate', async () => {
    const { admin, tenant, agents } = await startScenario();
    const rules = (resource) => ({ rules: [{ apiGroups: [''], resources: [resource], verbs: ['get'] }] });
    const role = manifest('rbac.authorization.k8s.io/v1', 'Role', 'reader', rules('pods'));
    await admin.apply(
      grant('tenant', { env: 'dev' }, { role: 'admin' }),
      role,
      subscription('app', [role], { delegate: true }),
    );
    await tenant.apply(override('more', role, rules('nodes')));
    expect(agents.prod.get(role)).toMatchObject(rules('pods'));
    await tenant.apply(override('more', role, rules('services')));
    expect(agents.prod.get(role)).toMatchObject(rules('services'));
  });

  it.each([
    [{ apiVersion: 'v1', kind: 'Namespace', name: 'shop' }, 'only templates in its own namespace'],
    [{ apiVersion: 'v1', kind: 'ConfigMap' }, 'either a name or a labelSelector'],
    [{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', name: 'reader' }, 'on the hub'],
  ])('is refused with the feed %j', async (feed, why) => {
    const { admin, tenant } = await startScenario();
    await admin.apply(grant('tenant', {}));
    await expect(tenant.apply(override('bad', settings, {}, {}, { feed }))).rejects.toThrow(why);
  });
});

describe('valueFrom', () => {
  const patch = (value) => secret('patch', JSON.stringify(setting(value)));
  const overrides = [{ type: 'MergePatch', valueFrom: { secretKeyRef: { name: 'patch', key: 'value' } } }];
  const fromSecret = override('prod', settings, {}, PROD, { overrides });

  it('follows its Secret, which is not sent, and an undo brings back the earlier value', async () => {
    const { admin, contents, where } = await startScenario();
    await admin.apply(settings, app, patch('hunter2'), fromSecret);
    await admin.apply(patch('swordfish'));
    expect([contents(settings), where(patch(''))]).toEqual([['one', 'swordfish'], []]);
    await admin.act(app, 'undo');
    expect(contents(settings)).toEqual(['one', 'hunter2']);
  });

  it.each([
    ['is gone', (admin) => admin.delete(patch('')), 'the hub has no Secret patch'],
    ['is no patch', (admin) => admin.apply(secret('patch', 'swordfish: [')), 'is not a patch that fits'],
  ])('keeps the last good version when its Secret %s, and quotes nothing', async (_case, spoil, message) => {
    const { admin, contents } = await startScenario();
    await admin.apply(settings, app, patch('hunter2'), fromSecret);
    await spoil(admin);
    const why = await admin.why(settings, 'prod');
    expect([contents(settings), why]).toEqual([['one', 'hunter2'], expect.stringContaining(message)]);
    expect(why).not.toContain('swordfish');
  });

  it('is masked for whoever may not read the Secret', async () => {
    const { admin, tenant } = await startScenario();
    await admin.apply(grant('tenant', {}, { role: 'view' }), settings, app, patch('hunter2'), fromSecret);
    await admin.apply(patch('swordfish'));
    const seenBy = async (person) =>
      JSON.stringify([
        await person.get(fromSecret),
        await person.view(revision('app', 2), 'diff'),
        await person.view(app, 'compare', 'cluster=dev&cluster=prod'),
        await person.view(settings, 'reports'),
      ]);
    expect((await seenBy(admin)).match(/swordfish/g)).toHaveLength(2);
    expect(await seenBy(tenant)).not.toMatch(/swordfish|hunter2/);
  });

  it('counts whoever writes the Secret as an author', async () => {
    const { admin, tenant, contents } = await startScenario();
    await admin.apply(grant('tenant', { env: 'dev' }), settings, app, patch('hunter2'), fromSecret);
    await tenant.apply(patch('smuggled'));
    expect([contents(settings), await admin.condition(app)]).toEqual([['one', 'hunter2'], 'Forbidden']);
  });

  it('is refused to a writer who may not read the Secret', async () => {
    const { admin, tenant } = await startScenario();
    const rules = [
      { apiGroups: [''], resources: ['configmaps'], verbs: ['*'] },
      { apiGroups: ['umbra.dev'], resources: ['overrides'], verbs: ['*'] },
    ];
    await admin.apply(grant('tenant', {}, { role: undefined, rules }));
    await expect(tenant.apply(fromSecret)).rejects.toThrow('read Secret shop/patch');
  });
});
