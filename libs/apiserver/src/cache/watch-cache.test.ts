import { ABSENT, HistoryCompacted, MAX_VALUE_BYTES, type Store } from '@umbra/store';
import { expect, it } from 'vitest';
import type { CacheChange } from '../record.js';
import { background, temporaryStore } from '../testing/rig.js';
import { WatchCache } from './watch-cache.js';

const open = (store: Store) => WatchCache.open(store, background());

/** The store as one of several replicas sees it. */
function replicaOf(store: Store, watch: Store['watch'] = (...args) => store.watch(...args)): Store {
  return {
    shared: true,
    get: (key) => store.get(key),
    list: (...args) => store.list(...args),
    put: (...args) => store.put(...args),
    delete: (...args) => store.delete(...args),
    revision: () => store.revision(),
    close: () => store.close(),
    watch,
  };
}

it('shows a write, and has told its listeners, by the time that it resolves', async () => {
  const cache = await open(await temporaryStore());
  const seen: unknown[] = [];
  cache.onChange(({ key, collection }) => seen.push([collection, cache.get(key)?.value]));
  const { revision } = await cache.put('things/a/b', { n: 1 }, ABSENT);
  await cache.delete('things/a/b', revision);
  expect(seen).toEqual([
    ['things', { n: 1 }],
    ['things', undefined],
  ]);
  expect([...cache.collections()]).toEqual([]);
});

it('loses no update when two replicas race', async () => {
  const store = await temporaryStore();
  const replicas = [await open(replicaOf(store)), await open(replicaOf(store))];
  const increment = (cache: WatchCache) => cache.update<number>('counter', (current) => (current?.value ?? 0) + 1);
  await Promise.all(Array.from({ length: 20 }, () => replicas.map(increment)).flat());
  for (const cache of replicas) {
    await cache.sync();
    expect(cache.get('counter')?.value).toBe(40);
  }
});

it("gives the store's refusals as Status errors", async () => {
  const cache = await open(await temporaryStore());
  await expect(cache.put('a', 1, 7)).rejects.toMatchObject({ code: 409 });
  await expect(cache.put('a', 'x'.repeat(MAX_VALUE_BYTES), ABSENT)).rejects.toMatchObject({ code: 413 });
});

it('emits the differences after history was compacted, and expires readers from before', async () => {
  const store = await temporaryStore();
  const [, changed = 0, gone = 0] = await Promise.all(
    ['same', 'changed', 'gone'].map((name) => store.put(`t/${name}`, '1', ABSENT)),
  );
  let compact = (): void => undefined;
  const compacted = new Promise<void>((resolve) => (compact = resolve));
  const cache = await open(
    replicaOf(store, async function* (revision, signal) {
      await compacted;
      if (revision === gone) throw new HistoryCompacted();
      yield* store.watch(revision, signal);
    }),
  );
  const changes: CacheChange[] = [];
  cache.onChange((change) => changes.push(change));
  await store.delete('t/gone', gone);
  await store.put('t/changed', '2', changed);
  await store.put('t/new', '3', ABSENT);
  compact();
  await cache.sync();
  expect(changes.map(({ key, previous, current }) => [key, previous?.value, current?.value])).toEqual([
    ['t/changed', 1, 2],
    ['t/new', undefined, 3],
    ['t/gone', 1, undefined],
  ]);
  expect(cache.changesSince(gone, ['t'])).toBeUndefined();
});

it('bounds its history without expiring the readers of a quiet collection', async () => {
  const cache = await open(await temporaryStore());
  const { revision } = await cache.put('quiet/a', 1, ABSENT);
  await Promise.all(
    Array.from({ length: 12 }, (_, index) => cache.put(`busy/${index}`, 'x'.repeat(1_000_000), ABSENT)),
  );
  expect(cache.changesSince(revision, ['busy'])).toBeUndefined();
  expect(cache.changesSince(revision, ['quiet'])).toEqual([]);
});
