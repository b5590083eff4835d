import { ANNOTATION } from '@umbra/api';
import { withValueAt } from '@umbra/kube';
import { describe, expect, it } from 'vitest';
import {
  configMap,
  delivery,
  feedOf,
  globalization,
  grant,
  localization,
  secret,
  subscription,
} from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const PASSWORD = 'hunter2';
const db = secret('db');
const settings = configMap('settings');
const patch = { stringData: { password: PASSWORD } };
const everywhere = globalization('db', db, patch);
const LAST_APPLIED = ['metadata', 'annotations', ANNOTATION.lastApplied];
const annotated = (override, applied = JSON.stringify(override)) => withValueAt(override, LAST_APPLIED, applied);

const viewer = grant('tenant', {}, { role: 'view', namespaces: ['*'] });
const editorInDev = withValueAt(grant('tenant', { env: 'dev' }, { namespaces: ['*'] }), ['metadata', 'name'], 'dev');
const rules = [
  { apiGroups: ['apps.clusternet.io'], resources: ['*'], verbs: ['*'] },
  { apiGroups: [''], resources: ['secrets', 'configmaps'], verbs: ['create', 'patch'] },
];
const blindWriter = grant('tenant', {}, { role: 'view', namespaces: ['*'], rules });

async function having(...objects) {
  const scenario = await startScenario();
  await scenario.admin.apply(db, settings, subscription('app', [db, settings]), ...objects);
  const sees = async (object, value = PASSWORD) => JSON.stringify(await scenario.tenant.get(object)).includes(value);
  return { ...scenario, sees };
}

it("shows a viewer no value of a Secret's override, and all of any other", async () => {
  const [local, open] = [
    localization('dev', 'db', db, patch),
    globalization('open', settings, { data: patch.stringData }),
  ];
  const { tenant, sees } = await having(viewer, annotated(everywhere), annotated(local), open);
  expect([await sees(everywhere), await sees(local), await sees(open)]).toEqual([false, false, true]);
  expect((await tenant.get(everywhere)).spec.overrides).toEqual([{ type: 'MergePatch', value: '***' }]);
});

it('shows the values only to someone who may read the Secret in every cluster that they go to', async () => {
  const overrides = [
    localization('dev', 'db', db, patch),
    globalization('dev', db, patch, { clusterAffinity: { matchLabels: { env: 'dev' } } }),
    localization('prod', 'db', db, patch),
    everywhere,
  ];
  const { sees } = await having(viewer, editorInDev, ...overrides);
  const seen = [];
  for (const override of overrides) seen.push(await sees(override));
  expect(seen).toEqual([true, true, false, false]);
});

it("withholds a failure's message, which may quote a value, for a cluster where the Secret may not be read", async () => {
  const overrides = [{ type: 'MergePatch', substitute: true, value: 'stringData: {password: "${cluster.hunter2}"}' }];
  const { tenant, sees } = await having(viewer, editorInDev, globalization('db', db, {}, { overrides }));
  expect([await sees(delivery('app', 'dev')), await sees(delivery('app', 'prod'))]).toEqual([true, false]);
  expect(await tenant.condition(delivery('app', 'prod'), 'Applied')).toBe('OverrideFailed');
  expect(await sees(subscription('app', []))).toBe(false);
});

it.each([PASSWORD, `{"spec":{"overrides":"${PASSWORD}"}}`, `["${PASSWORD}"]`])(
  'leaves out a last-applied annotation that it cannot mask: %s',
  async (applied) => {
    const { sees } = await having(viewer, annotated(everywhere, applied));
    expect(await sees(everywhere)).toBe(false);
  },
);

it('masks an annotation that is left from when the feed was a Secret, and lets the spec be edited', async () => {
  const moved = globalization('db', settings, { data: { value: 'public' } });
  const { admin, tenant, sees } = await having(blindWriter, annotated(moved, JSON.stringify(everywhere)));
  expect([await sees(moved), await sees(moved, 'public')]).toEqual([false, true]);
  await tenant.patch(moved, { spec: { priority: 1 } });
  expect(await admin.get(moved)).toMatchObject({
    ...annotated(moved, JSON.stringify(everywhere)),
    spec: { priority: 1 },
  });
});

describe('someone who sees the mask', () => {
  it('keeps the values through get-then-put', async () => {
    const { admin, tenant } = await having(blindWriter, annotated(everywhere));
    await tenant.replace(withValueAt(await tenant.get(everywhere), ['metadata', 'labels'], { tier: 'one' }));
    expect(await admin.get(everywhere)).toMatchObject(
      withValueAt(annotated(everywhere), ['metadata', 'labels'], { tier: 'one' }),
    );
  });

  it.each([
    ['the true value', { overrides: everywhere.spec.overrides }],
    ['a feed that they may read', { feed: feedOf(settings) }],
    ['no patches', { overrides: [] }],
  ])('may not give the spec %s', async (_, spec) => {
    const { tenant } = await having(blindWriter, everywhere);
    await expect(tenant.patch(everywhere, { spec })).rejects.toThrow('read Secret shop/db');
  });

  it('may delete such an override, but not create one', async () => {
    const { admin, tenant } = await having(blindWriter, everywhere);
    await tenant.delete(everywhere);
    expect(await admin.get(everywhere)).toBeUndefined();
    await expect(tenant.apply(everywhere)).rejects.toThrow('read Secret shop/db');
  });

  it('cannot have the mask stored by handing their copy to an administrator', async () => {
    const { admin, tenant } = await having(viewer, everywhere);
    await expect(admin.replace(await tenant.get(everywhere))).rejects.toThrow(/overrides\[0\]\.value.*mask/);
  });
});
