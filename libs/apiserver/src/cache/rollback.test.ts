import { ABSENT, StoreRolledBack, type Store } from '@umbra/store';
import { expect, it } from 'vitest';
import { background, temporaryStore } from '../testing/rig.js';
import { renewStoreId, STORE_ID_KEY } from './store-id.js';
import { WatchCache } from './watch-cache.js';

const FIRST = { id: 'first' };
const idIn = async (store: Store) => JSON.parse((await store.get(STORE_ID_KEY)).value);

async function storeWith(values = {}, id = FIRST) {
  const store = await temporaryStore();
  for (const [key, value] of Object.entries({ [STORE_ID_KEY]: id, ...values }))
    await store.put(key, JSON.stringify(value), ABSENT);
  return store;
}

/** A cache on `primary`, whose store can be exchanged for one with another history. Its watch is silent until then. */
async function replicaOn(primary: Store) {
  let store = primary;
  let rollback: StoreRolledBack | undefined;
  let wake: () => void;
  const failedOver = new Promise<void>((resolve) => (wake = resolve));
  const checked =
    (method) =>
    (...args) =>
      rollback ? Promise.reject(rollback) : store[method](...args);
  const calls = ['get', 'list', 'put', 'delete', 'revision'].map((method) => [method, checked(method)]);
  async function* watch(revision, signal) {
    await failedOver;
    if (rollback) throw rollback;
    yield* store.watch(revision, signal);
  }
  const cache = await WatchCache.open({ shared: true, ...Object.fromEntries(calls), watch }, background());
  const failOver = (standby: Store) => {
    store = standby;
    rollback = new StoreRolledBack('it has lost writes', () => (rollback = undefined));
    wake();
    return new Promise((resolve) => cache.onRestore(resolve));
  };
  return { cache, failOver };
}

it('announces a rollback before it shows any of it, and by then has given the store a new ID', async () => {
  const { cache, failOver } = await replicaOn(await storeWith({ 't/a': 'lost' }));
  const standby = await storeWith({ 't/a': 'other' });
  const announced = [];
  cache.onRestore((reason) => announced.push(reason, cache.get('t/a').value, idIn(standby)));
  await failOver(standby);
  expect(await Promise.all(announced)).toEqual(['it has lost writes', 'lost', cache.get(STORE_ID_KEY).value]);
  expect(cache.get(STORE_ID_KEY).value.id).not.toBe(FIRST.id);
});

it('replaces a value whose revision the new history has used for another, and expires readers from before', async () => {
  const { cache, failOver } = await replicaOn(await storeWith({ 't/same': 1, 't/a': 'lost', 't/gone': 1 }));
  const { revision } = cache.get('t/a');
  const changes = [];
  cache.follow('t', ({ key, current }) => changes.push([key, current?.value]));
  await failOver(await storeWith({ 't/same': 1, 't/a': 'other' }));
  expect(cache.get('t/a')).toMatchObject({ value: 'other', revision });
  expect(changes).toEqual([
    ['t/a', undefined],
    ['t/a', 'other'],
    ['t/gone', undefined],
  ]);
  expect(cache.changesSince(revision, ['t'])).toBeUndefined();
});

it('fails a write that was lost before the cache showed it, though the new history reaches its revision', async () => {
  const primary = await storeWith();
  const { cache, failOver } = await replicaOn(primary);
  const standby = await storeWith({ 't/x': 1, 't/y': 1 });
  const outcome = cache.put('t/a', 'lost', ABSENT).catch((error) => error);
  await expect.poll(() => primary.get('t/a')).toBeDefined();
  await failOver(standby);
  expect(await outcome).toMatchObject({ code: 503 });
});

it('decides an update again if the store went back while it was being decided', async () => {
  const { cache, failOver } = await replicaOn(await storeWith({ 't/a': 'lost' }));
  const standby = await storeWith({ 't/a': 'other' });
  const updated = await cache.update<string>('t/a', async ({ value }) => {
    if (value === 'lost') await failOver(standby);
    return `${value}, edited`;
  });
  expect(updated.value).toBe('other, edited');
});

it('announces a rollback that only another replica noticed, and expires readers from before', async () => {
  const store = await storeWith();
  const cache = await WatchCache.open(store, background());
  const { revision } = cache;
  const announced = new Promise((resolve) => cache.onRestore(resolve));
  await renewStoreId(store, FIRST);
  expect(await announced).toContain('another replica');
  expect(cache.changesSince(revision, ['t'])).toBeUndefined();
});

it('renews the ID once for replicas that notice together, and for one that notices late', async () => {
  const store = await storeWith();
  const before = await store.revision();
  await Promise.all([renewStoreId(store, FIRST), renewStoreId(store, FIRST)]);
  await renewStoreId(store, FIRST);
  expect(await store.revision()).toBe(before + 1);
});

it('replaces an older ID that a second rollback has brought back', async () => {
  const store = await storeWith();
  await renewStoreId(store, { id: 'second', generation: 1 });
  expect(['first', 'second']).not.toContain((await idIn(store)).id);
});
