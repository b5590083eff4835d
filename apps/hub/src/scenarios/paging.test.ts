import { PagedStore } from '@umbra/apiserver';
import { KIND, PAGED } from '@umbra/delivery';
import { ENCRYPTED } from '@umbra/registry';
import { ABSENT, listAll, StoreUnavailable } from '@umbra/store';
import { expect, it } from 'vitest';
import { restoredEntry } from '../bootstrap.js';
import { configMap, deployment, subscription, toClusters } from '../testing/manifests.js';
import { MemoryStore } from '../testing/memory-store.js';
import { alike, startScenario } from '../testing/scenario.js';
import { TINY_PAGES } from '../testing/world.js';

const stored = (world, prefix) => [...world.store.entries.values()].filter(({ key }) => key.startsWith(prefix));
const web = deployment('web', { replicas: 12 });
const divided = subscription('app', [web], { schedulingStrategy: 'Dividing', dividingScheduling: { type: 'Static' } });

it('shows a whole status from pages, on every replica, and leaves no page behind', async () => {
  const { world, admin, where, wait } = await startScenario(alike(6), 2, TINY_PAGES);
  await admin.apply(web, divided);
  for (const prefix of PAGED) expect(stored(world, `pages/${prefix}`)).not.toEqual([]);
  for (const replica of [0, 1]) {
    const { status } = await world.clock.finish(world.caller('admin', replica).get(divided));
    expect(status.bindingClusters).toEqual([...world.agents.keys()].map((name) => `cluster-${name}/${name}`));
    expect(status.replicas).toEqual({ 'apps/v1/Deployment/shop/web': [2, 2, 2, 2, 2, 2] });
  }
  expect(await admin.condition(divided)).toBe('True');
  const { groups } = await admin.plan(deployment('web', { replicas: 18 }));
  expect(groups.flatMap(({ clusters }) => clusters)).toEqual([...world.agents.keys()]);
  await admin.delete(divided);
  await wait(20);
  expect(where(web)).toEqual([]);
  expect(stored(world, 'pages/').filter(({ key }) => !key.includes('/access-administrators/'))).toEqual([]);
});

it.each(PAGED.flatMap((prefix) => [1, 2].map((pages) => [pages, prefix])))(
  'removes only what it should when the hub crashes after %i pages of %s',
  async (pages, prefix) => {
    const clusters = { ...alike(5, { env: 'prod' }), dev: { env: 'dev' } };
    const { world, admin, where, wait } = await startScenario(clusters, 1, { wholeBytes: 50, pageBytes: 16 });
    await admin.apply(web, divided);
    const commit = world.store.commit.bind(world.store);
    let left = pages;
    world.store.commit = (key, value, ...rest) => {
      const isCounted = key.startsWith(`pages/${prefix}`) && value !== undefined;
      if (!isCounted || left-- !== 0) return commit(key, value, ...rest);
      world.crash(0);
      throw new StoreUnavailable('the hub crashed');
    };
    const narrow = () => admin.patch(divided, { spec: toClusters({ env: 'prod' }) });
    await narrow().catch(() => undefined);
    expect(left).toBe(-1);
    await world.clock.finish(world.startReplica(0));
    await narrow();
    await wait(60);
    expect(where(web)).toEqual(['c1', 'c2', 'c3', 'c4', 'c5']);
    const removed = [...world.agents].filter(([, { received }]) =>
      received.some(({ order }) => order.action === 'remove'),
    );
    expect(removed.map(([name]) => name)).toEqual(['dev']);
    expect(await admin.condition(divided)).toBe('True');
  },
);

it('restores paged records as it does others, with no revision of the old store in them', async () => {
  const { world, admin } = await startScenario(alike(3), 1, TINY_PAGES);
  await admin.apply(web, divided);
  const restored = new MemoryStore(false);
  for (const entry of [...world.store.entries.values()].reverse().flatMap((found) => restoredEntry(found) ?? []))
    restored.commit(entry.key, entry.value, ABSENT, world.store.revision);
  const store = new PagedStore(restored.connect(), PAGED);
  await listAll(store);
  for (const { key, revision } of store.leftOvers()) restored.commit(key, undefined, revision);
  expect([...world.store.at(Infinity, PAGED[2]).values()].join()).toContain('authoredAt');
  for (const prefix of PAGED) {
    const { entries } = await listAll(store, prefix);
    const expected = [...world.store.at(Infinity, prefix)].map(([key, value]) => restoredEntry({ key, value }));
    expect(entries).toMatchObject(expected.reverse());
  }
});

it('still refuses a Subscription that its author has made larger than a record', async () => {
  const { world, admin } = await startScenario({});
  const values = Array.from({ length: 40_000 }, (_, at) => String(at).padStart(60, 'v'));
  const feeds = [{ kind: '*', labelSelector: { matchExpressions: [{ key: 'a', operator: 'In', values }] } }];
  await admin.apply(subscription('app', [configMap('a')]));
  await expect(admin.apply(subscription('app', feeds))).rejects.toMatchObject({ code: 413 });
  const { objects, kinds } = world.replica();
  const kind = kinds.byGroupKind(KIND.subscription);
  const target = { kind, namespace: 'shop', name: 'app', subresource: 'status', user: admin.caller.user, manager: 'a' };
  const writing = objects.write(target, { type: 'merge', body: { status: { bindingClusters: values } } });
  await expect(world.clock.finish(writing)).rejects.toMatchObject({ code: 413 });
});

it('pages nothing that is encrypted at rest, since pages are not', () => {
  expect(PAGED.filter((a) => ENCRYPTED.some((b) => a.startsWith(b) || b.startsWith(a)))).toEqual([]);
});
