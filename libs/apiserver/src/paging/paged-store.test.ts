import { createHash } from 'node:crypto';
import { ABSENT, HistoryCompacted, listAll, MAX_VALUE_BYTES, StoreUnavailable, type Store } from '@umbra/store';
import fc from 'fast-check';
import { expect, it, onTestFinished, vi } from 'vitest';
import { WatchCache } from '../cache/watch-cache.js';
import { background, temporaryStore } from '../testing/rig.js';
import { cutIntoPages } from './cut.js';
import { PagedStore } from './paged-store.js';

const KEY = 'ledgers/one';
const TINY = { wholeBytes: 200, pageBytes: 64 };

const uid = (at) => createHash('md5').update(String(at)).digest('hex');
const ledger = (clusters, since = 1) => ({
  seats: Object.fromEntries(Array.from({ length: clusters }, (_, at) => [uid(at), { since }])),
});

/** One replica's way to a real store. `before` runs ahead of each write, and can hold it up or fail it. */
async function replicaOf(store: Store, sizes?, lifetime = background()) {
  const hooks = { before: (_key) => undefined };
  const written = [];
  const connection = {
    shared: true,
    ...Object.fromEntries(
      ['get', 'list', 'delete', 'revision'].map((call) => [call, (...args) => store[call](...args)]),
    ),
    watch: (...args) => store.watch(...args),
    put: async (key, value, expected) => {
      await hooks.before(key);
      written.push(key);
      return store.put(key, value, expected);
    },
  };
  const paged = new PagedStore(connection, ['ledgers/'], sizes);
  const cache = await WatchCache.open(paged, lifetime);
  const write = (value) => cache.put(KEY, value, cache.get(KEY)?.revision ?? ABSENT);
  const sweep = async () => {
    await cache.sync();
    await Promise.all(paged.leftOvers().map(({ key, revision }) => cache.delete(key, revision)));
  };
  return { paged, cache, hooks, written, write, sweep };
}

const readAfresh = async (store) => (await replicaOf(store)).cache.get(KEY)?.value;
const keysIn = async (store) => (await listAll(store)).entries.map(({ key }) => key);

function deferred() {
  const ends = {};
  return Object.assign(ends, { promise: new Promise((resolve, reject) => Object.assign(ends, { resolve, reject })) });
}

/** Holds a replica's next write of a header, once it has written `skip` others to that key. */
function holdHeader({ hooks }, skip = 0) {
  const [reached, released] = [deferred(), deferred()];
  hooks.before = (key) => {
    if (key !== KEY || skip-- !== 0) return undefined;
    reached.resolve();
    return released.promise;
  };
  return { reached: reached.promise, release: released.resolve };
}

it('cuts any text into pages that are whole characters, and join to give it back', () => {
  const texts = fc.string({ unit: 'binary', maxLength: 300, size: 'max' });
  const joinsUp = (text, pageBytes) => {
    const pages = cutIntoPages(Buffer.from(text), pageBytes);
    expect(pages.map(String).join('')).toBe(text);
    expect(pages.filter(({ length }) => length === 0 || length > 4 * pageBytes + 3)).toEqual([]);
  };
  fc.assert(fc.property(texts, fc.constantFrom(2, 16, 64), joinsUp), { seed: 1 });
});

it('stores a ledger of 100,000 clusters, and rewrites little for a change of one', { timeout: 60_000 }, async () => {
  const store = await temporaryStore();
  const { write, written, cache } = await replicaOf(store);
  const large = ledger(100_000);
  expect(JSON.stringify(large).length).toBeGreaterThan(2 * MAX_VALUE_BYTES);
  await write(large);
  for (const change of [() => (large.seats[uid(70_000)].state = 'leaving'), () => (large.seats[uid(5)] = undefined)]) {
    written.length = 0;
    change();
    await write(large);
    expect(written).toEqual([expect.stringMatching(/^pages\//), KEY]);
  }
  expect([...cache.collections()]).toEqual(['ledgers']);
  expect(JSON.stringify(await readAfresh(store)) === JSON.stringify(large)).toBe(true);
  expect(Math.max(...(await listAll(store)).entries.map(({ value }) => value.length))).toBeLessThan(129 * 1024);
});

it('leaves a small record as it is, reads a large one that was stored whole, and pages no other key', async () => {
  const store = await temporaryStore();
  await store.put(KEY, JSON.stringify(ledger(50)), ABSENT);
  const { cache, write, sweep, paged } = await replicaOf(store, TINY);
  expect(cache.get(KEY).value).toEqual(ledger(50));
  await write(ledger(51));
  expect((await paged.get(KEY)).value).toBe(JSON.stringify(ledger(51)));
  await write(ledger(1));
  await cache.put('other/one', ledger(50), ABSENT);
  await sweep();
  expect(await keysIn(store)).toEqual([KEY, 'other/one']);
  expect((await store.get(KEY)).value).toBe(JSON.stringify(ledger(1)));
});

it.each([undefined, ledger(1), ledger(8)])('keeps the old value whole, whichever write a crash loses', async (old) => {
  for (let writes = 0, isDone = false; !isDone; writes++) {
    const store = await temporaryStore();
    const [first, second] = [await replicaOf(store, TINY), await replicaOf(store, TINY)];
    if (old) await first.write(old);
    let left = writes;
    first.hooks.before = () => (left-- > 0 ? undefined : Promise.reject(new StoreUnavailable('crashed')));
    isDone = await first.write(ledger(9, 2)).then(Boolean, () => false);
    expect(isDone && writes < 3).toBe(false);
    await second.sweep();
    expect(await readAfresh(store)).toEqual(isDone ? ledger(9, 2) : old);
    await second.write(ledger(9, 3));
    await second.sweep();
    expect(await readAfresh(store)).toEqual(ledger(9, 3));
    await second.cache.update(KEY, () => null);
    await second.sweep();
    expect(await keysIn(store)).toEqual([]);
  }
});

it.each([undefined, ledger(8)])('sweeps no page of a write that can still succeed', async (old) => {
  const store = await temporaryStore();
  const [slow, sweeper] = [await replicaOf(store, TINY), await replicaOf(store, TINY)];
  if (old) await slow.write(old);
  const header = holdHeader(slow, old ? 0 : 1);
  const writing = slow.write(ledger(9, 2));
  await header.reached;
  await sweeper.sweep();
  header.release();
  await writing;
  expect(await readAfresh(store)).toEqual(ledger(9, 2));
});

it('loses no page to a late sweep, when a record returns to what it was', async () => {
  const store = await temporaryStore();
  const { write, paged } = await replicaOf(store, TINY);
  await write(ledger(9, 1));
  await write(ledger(9, 2));
  const late = paged.leftOvers();
  expect(late).not.toEqual([]);
  await write(ledger(9, 1));
  for (const { key, revision } of late) await store.delete(key, revision);
  expect(await readAfresh(store)).toEqual(ledger(9, 1));
});

it('refuses a slow first write, once a rival has made the record and deleted it again', async () => {
  const store = await temporaryStore();
  const [slow, rival] = [await replicaOf(store, TINY), await replicaOf(store, TINY)];
  const header = holdHeader(slow, 1);
  const writing = slow.write(ledger(9));
  await header.reached;
  await rival.cache.sync();
  await rival.write(ledger(9));
  await rival.cache.update(KEY, () => null);
  await rival.sweep();
  header.release();
  await expect(writing).rejects.toMatchObject({ code: 409 });
  expect(await keysIn(store)).toEqual([]);
});

it('sweeps the pages of a first write that was given up', async () => {
  const store = await temporaryStore();
  const replica = await replicaOf(store, TINY);
  const header = holdHeader(replica, 1);
  void replica.write(ledger(9));
  await header.reached;
  await replica.sweep();
  const later = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 61_000);
  onTestFinished(() => later.mockRestore());
  await replica.sweep();
  await replica.sweep();
  expect(await keysIn(store)).toEqual([]);
});

it('catches up by a list when the changes are no longer to be had', async () => {
  const store = await temporaryStore();
  const writer = await replicaOf(store, TINY);
  await writer.write(ledger(9));
  const compacted = deferred();
  const watch = vi.spyOn(store, 'watch').mockImplementationOnce(async function* () {
    yield await compacted.promise;
  });
  const behind = await replicaOf(store, TINY);
  await writer.write(ledger(12, 2));
  await writer.sweep();
  compacted.reject(new HistoryCompacted());
  await behind.cache.sync();
  expect(watch).toHaveBeenCalledTimes(2);
  expect(behind.cache.get(KEY).value).toEqual(ledger(12, 2));
  await behind.write(ledger(13, 2));
  expect(await readAfresh(store)).toEqual(ledger(13, 2));
});

it('never shows part of a record that has lost a page', async () => {
  const store = await temporaryStore();
  const [stop, errors] = [new AbortController(), []];
  onTestFinished(() => stop.abort());
  const { write, cache } = await replicaOf(store, TINY, { signal: stop.signal, onError: (err) => errors.push(err) });
  const { revision } = await write(ledger(9));
  const [page] = (await listAll(store, 'pages/')).entries;
  await store.delete(page.key, page.revision);
  await expect(readAfresh(store)).rejects.toThrow(`the stored record ${KEY} has lost its page`);
  await store.put(KEY, (await store.get(KEY)).value, revision);
  await vi.waitFor(() => expect(String(errors[0])).toContain('has lost its page'));
  expect(cache.get(KEY)).toMatchObject({ value: ledger(9), revision });
});
