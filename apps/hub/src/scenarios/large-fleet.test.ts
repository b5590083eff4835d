import { holds } from '@umbra/interpreter';
import { expect, it } from 'vitest';
import { configMap, grant, subscription } from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const names = Array.from({ length: 100 }, (_, at) => `c${at}`);

it('tells watchers of an edit at once, and writes each Delivery once while the reports pour in', async () => {
  const { world, admin, wait } = await startScenario(Object.fromEntries(names.map((name) => [name, {}])));
  const app = subscription('app', [configMap('a')]);
  await admin.apply(configMap('a'), app);
  await wait(20);
  const before = await admin.get(app);
  expect(holds(before, 'Ready')).toBe(true);

  [...world.agents.values()].forEach((agent, at) => (agent.reportDelayMs = at < 60 ? 1 : 300));
  let writes = 0;
  world.replica(0).cache.onChange(({ collection }) => collection.startsWith('objects:Delivery') && writes++);
  await admin.quickly.apply(configMap('a', 'two'));
  await wait(0.02);
  const meanwhile = await admin.get(app);
  expect(holds(meanwhile, 'Ready')).toBe(false);
  expect(meanwhile.metadata.resourceVersion).not.toBe(before.metadata.resourceVersion);
  await wait(20);
  expect(holds(await admin.get(app), 'Ready')).toBe(true);
  expect(writes).toBe(names.length);
});

it('looks at no Subscription again for a Grant to someone who has had no part in any', async () => {
  const { world, admin, tenant } = await startScenario();
  const app = subscription('app', [configMap('a')]);
  await admin.apply(grant('tenant', {}));
  await tenant.apply(configMap('a'), app);
  const { uid } = (await admin.get(app)).metadata;
  let looks = 0;
  const watching = new AbortController();
  world.replica(0).informer.subscribe(({ sourceId }) => sourceId === uid && looks++, watching.signal);
  await admin.apply(grant('newcomer', {}));
  await admin.delete(grant('newcomer', {}));
  expect(looks).toBe(0);
  await admin.delete(grant('tenant', {}));
  expect(looks).toBeGreaterThan(0);
  expect(await admin.condition(app, 'Ready')).not.toBe('True');
});
