import { afterAll, beforeAll, expect, it } from 'vitest';
import { applyAll, configMap, find, manifest, reaches, startFleet, subscription } from '../harness/index.js';

let fleet, hub, c1;

beforeAll(async () => {
  fleet = await startFleet({ clusters: 1, controllers: false, apiServerFlags: ['--runtime-config=policy/v1=false'] });
  ({
    hub,
    clusters: [c1],
  } = fleet);
});
afterAll(() => fleet?.stop());

// A cluster reads an apply as YAML, in which some characters that JSON leaves bare are line breaks or forbidden.
it.each([
  ['breaks', 'a \u0085 b \u2028 c \u2029 d \r\n e'],
  ['controls', String.fromCharCode(...Array(0x100).keys())],
  ['edges', '\ufeff \ufffd \ufffe \uffff \ud7ff \ue000 \u{1f600} \u{10ffff}'],
  ['syntax', '\\u0041 \\/ " \' # &a *a !!str --- ... %YAML'],
])('delivers text with %s exactly', async (name, text) => {
  const object = configMap(`default/${name}`, { text });
  const sender = subscription(`default/${name}`, [object]);
  await hub.client.create(object);
  await applyAll(hub, sender);
  await expect.poll(async () => (await find(c1, object))?.data.text).toBe(text);
  await reaches(hub, sender, 'Ready');
});

it('shows that a cluster does not know a field, and does not deliver the object without it', async () => {
  const object = { ...configMap('default/newer'), fromTheFuture: true };
  const sender = subscription('default/newer', [object]);
  await applyAll(hub, object, sender);
  await reaches(hub, sender, 'Applied', 'ApplyFailed');
  const { status } = await hub.client.get(manifest('umbra.dev/v1alpha1', 'Delivery', 'default/newer.c1'));
  expect(status.problems[0].message).toContain('.fromTheFuture: field not declared in schema');
  expect(await find(c1, object)).toBeUndefined();
});

it('says that a cluster lacks an API, and delivers the rest', async () => {
  const budget = { ...manifest('policy/v1', 'PodDisruptionBudget', 'default/web'), spec: { minAvailable: 1 } };
  const other = configMap('default/beside');
  const sender = subscription('default/lacking', [budget, other]);
  await applyAll(hub, budget, other, sender);
  await reaches(hub, sender, 'Applied', 'ApplyFailed');
  const { status } = await hub.client.get(manifest('umbra.dev/v1alpha1', 'Delivery', 'default/lacking.c1'));
  expect(status.problems).toMatchObject([
    { message: expect.stringContaining('the cluster does not serve PodDisruptionBudget in policy/v1') },
  ]);
  await expect.poll(() => find(c1, other)).toBeDefined();
});
