import { afterAll, beforeAll, expect, it } from 'vitest';
import {
  applyAll,
  configMap,
  feedOf,
  find,
  grant,
  logIn,
  manifest,
  reaches,
  startFleet,
  subscription,
} from '../harness/index.js';

const PASSWORD = 'correct-horse-battery';
const VALUE = JSON.stringify({ stringData: { password: PASSWORD } });
const API = 'apps.clusternet.io/v1alpha1';
const secret = manifest('v1', 'Secret', 'default/db', { stringData: { password: 'default' } });
const settings = configMap('default/settings');
const delivery = manifest('umbra.dev/v1alpha1', 'Delivery', 'default/app.c1');
const override = (kind, path, patch = { type: 'MergePatch', value: VALUE }) =>
  manifest(API, kind, path, { spec: { feed: feedOf(secret), overridePolicy: 'ApplyNow', overrides: [patch] } });
const global = override('Globalization', 'db');

let fleet, hub, viewer, writer, reader;
/** All that kubectl prints, whether it succeeds or not. */
async function said(access, line, input?) {
  const args = Array.isArray(line) ? line : line.split(' ');
  const { stdout, stderr } = await access.kubectl(args, { check: false, input: input && JSON.stringify(input) });
  return stdout + stderr;
}
const patch = (access, target, operations) =>
  said(access, ['patch', target, '--type=json', '-o=json', '-p', JSON.stringify(operations)]);
const storedValue = async () => (await hub.client.get(global)).spec.overrides[0].value;
function expectMasked(text) {
  expect(text).not.toContain(PASSWORD);
  expect(text).toContain('***');
}

beforeAll(async () => {
  fleet = await startFleet({ clusters: 1, controllers: false });
  ({ hub } = fleet);
  const everywhere = { namespaces: ['*'], clusterSelector: {} };
  const rules = [
    { apiGroups: ['apps.clusternet.io'], resources: ['*'], verbs: ['*'] },
    { apiGroups: [''], resources: ['configmaps', 'events'], verbs: ['*'] },
    { apiGroups: [''], resources: ['secrets'], verbs: ['create', 'patch'] },
  ];
  await applyAll(
    hub,
    grant('viewer', 'viewer', { ...everywhere, role: 'view' }),
    grant('writer', 'writer', { ...everywhere, role: 'view', rules }),
    grant('reader', 'reader', { ...everywhere, role: 'edit' }),
    secret,
    settings,
    subscription('default/app', [secret, settings]),
  );
  [viewer, writer, reader] = await Promise.all(['viewer', 'writer', 'reader'].map((name) => logIn(hub, name)));
  await hub.kubectl(['apply', '-f', '-'], { input: JSON.stringify(global) });
  await applyAll(hub, override('Localization', 'cluster-c1/db'));
});
afterAll(() => fleet?.stop());

it.each([
  'get globalization db -o yaml',
  'get localizations -A -o json --show-managed-fields',
  'describe localization db -n cluster-c1',
  'apply view-last-applied globalization db',
  'get globalizations -v=9',
  `get --raw /apis/${API}/globalizations/db/status`,
  `get --raw /apis/${API}/globalizations?watch=true&timeoutSeconds=1`,
  'get --raw /apis/shadow/v1alpha1/namespaces/cluster-c1/localizations/db',
])('shows the values in `kubectl %s` only to those who may read the Secret', async (line) => {
  const [masked, whole] = await Promise.all([said(viewer, line), said(reader, line)]);
  expectMasked(masked);
  expect(whole).toContain(PASSWORD);
});

it('masks the objects in a Table', async () => {
  const table = async ({ client }) => {
    const headers = { accept: 'application/json;as=Table;v=v1;g=meta.k8s.io' };
    return JSON.stringify(
      await client.request({ path: `/apis/${API}/globalizations`, query: { includeObject: 'Object' }, headers }),
    );
  };
  expect(await table(reader)).toMatch(new RegExp(`columnDefinitions.*${PASSWORD}`));
  expectMasked(await table(viewer));
});

it('masks the reply to a write or a delete, and keeps the value through get-then-put', async () => {
  expectMasked(await said(writer, 'label globalization db tier=one -o json'));
  expectMasked(await said(writer, 'label globalization db trial=one -o json --dry-run=server'));
  expect(await said(reader, 'apply view-last-applied globalization db')).toContain(PASSWORD);
  expectMasked(await said(writer, 'replace -f - -o json', await writer.client.get(global)));
  const path = `/apis/${API}/globalizations`;
  expectMasked(await said(writer, `delete --raw ${path}?dryRun=All`));
  expectMasked(await said(writer, `delete --raw ${path}/db?dryRun=All&propagationPolicy=Foreground`));
  expectMasked(await said(writer, 'apply -f - -o json', await writer.client.get(global)));
  expect(await storedValue()).toBe(VALUE);
});

it('lets nobody who sees the mask move the value, or tell a right guess from a wrong one', async () => {
  const at = '/spec/overrides/0/value';
  const target = 'globalization/db';
  expect(await patch(writer, target, [{ op: 'replace', path: '/spec/feed', value: feedOf(settings) }])).toMatch(
    /Forbidden.*Secret default\/db/,
  );
  expectMasked(await patch(writer, target, [{ op: 'copy', from: at, path: '/metadata/annotations/copy' }]));
  for (const op of ['test', 'replace']) {
    const guess = (value) => patch(writer, target, [{ op, path: at, value }]);
    expect(await guess(VALUE)).toBe(await guess('{}'));
  }
  const probe = { type: 'JSONPatch', value: JSON.stringify([{ op: 'test', path: '/data/password', value: 'guess' }]) };
  expect(await said(writer, 'create -f -', override('Globalization', 'probe', probe))).toContain('Forbidden');
  const plan = manifest('umbra.dev/v1alpha1', 'Plan', 'moved', {
    spec: { objects: [{ ...global, spec: { ...global.spec, feed: feedOf(settings), overrides: undefined } }] },
  });
  await expect(writer.client.create(plan)).rejects.toMatchObject({ code: 403 });
  expect(await storedValue()).toBe(VALUE);
  await expect.poll(async () => (await find(fleet.clusters[0], secret))?.data.password).toBe(btoa(PASSWORD));
});

it.each([
  ['OverrideFailed', 'hunter2', { stringData: { password: '${cluster.hunter2}' } }],
  ['ApplyFailed', '8675309', { data: { pin: 8675309 } }],
])('withholds the message of %s, which quotes the value, in Deliveries and Events', async (reason, quoted, value) => {
  const broken = { type: 'MergePatch', substitute: true, value: JSON.stringify(value) };
  await applyAll(hub, override('Globalization', 'broken', broken));
  await reaches(hub, delivery, 'Applied', reason);
  for (const line of ['get deliveries -o yaml', 'get deliveries -o wide', 'get events']) {
    await expect.poll(() => said(reader, line)).toContain(quoted);
    const shown = await said(viewer, line);
    expect(shown).toContain(reason);
    expect(shown).not.toContain(quoted);
  }
  expect(await said(viewer, 'get subscriptions -o yaml')).not.toContain(quoted);
  expect(await said(viewer, 'get --raw /api/v1/namespaces/default/secrets/db/why')).toContain('Forbidden');

  const { items } = await hub.client.list({ apiVersion: 'v1', kind: 'Event', namespace: 'default' });
  const { metadata, message } = items.find((event) => event.reason === reason);
  const guess = (value) => patch(writer, `event/${metadata.name}`, [{ op: 'test', path: '/message', value }]);
  expect(await guess(message)).toBe(await guess('another'));
});
