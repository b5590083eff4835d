import { cpSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, it, vi } from 'vitest';
import { ABSENT, backupStore, listAll, openHubStore, restoreStore } from './index.js';
import { SqliteStore } from './sqlite/sqlite-store.js';

const MORE = Object.fromEntries(['a', 'b', 'c'].map((name) => [`secrets/${name}`, `value of ${name}`]));
const CONTENTS = {
  'objects:ConfigMap/default/plain': 'readable é',
  'objects:Secret/default/hidden': 'unreadable é',
  ...MORE,
};
const alone = async () => undefined;

let folder, hub;
const at = (name) => join(folder, name);

async function using(options, use) {
  const store = await openHubStore(options);
  return use(store).finally(() => store.close());
}
const contentsOf = (options) =>
  using(options, async (store) =>
    Object.fromEntries((await listAll(store)).entries.map(({ key, value }) => [key, value])),
  );
const rotate = (to = 'key.2', awaitReplicas = alone) => using(hub, ({ keys }) => keys.rotate(to, awaitReplicas));

async function restored(file) {
  const options = { ...hub, url: `sqlite:${at(`${file}.db`)}`, file: at(file) };
  await restoreStore(options);
  return options;
}

// The store and the backup are those that the first release wrote.
beforeEach(async () => {
  folder = mkdtempSync(join(tmpdir(), 'store-'));
  cpSync(new URL('../fixtures/format-1', import.meta.url), folder, { recursive: true });
  writeFileSync(at('key.2'), 'the second key, which is quite long enough');
  const encrypted = ['secrets/', 'objects:Secret/'];
  hub = {
    url: `sqlite:${at('hub.db')}`,
    encryptionKeyFile: at('key'),
    encrypted,
    createKey: false,
    log: { info: vi.fn() },
  };
  await using(hub, (store) => Promise.all(Object.entries(MORE).map(([key, value]) => store.put(key, value, ABSENT))));
  return () => {
    vi.restoreAllMocks();
    rmSync(folder, { recursive: true });
  };
});

it('leaves a store that needs the new key, and only that', async () => {
  expect([await rotate(), await rotate()]).toEqual([4, 0]);
  renameSync(at('key.2'), at('elsewhere'));
  await expect(contentsOf(hub)).rejects.toThrow('is not the key that the store is encrypted with');
  renameSync(at('elsewhere'), at('key'));
  expect(await contentsOf(hub)).toEqual(CONTENTS);
});

it('restores an older backup with the old key beside the new', async () => {
  await rotate();
  renameSync(at('key'), at('key.1'));
  renameSync(at('key.2'), at('key'));
  expect(await contentsOf(await restored('hub.backup'))).toMatchObject({
    'objects:Secret/default/hidden': 'unreadable é',
  });
});

it.each([1, 2, 3, 4, 5])('loses nothing if it dies after %i of its 6 writes, and can be run again', async (writes) => {
  const { put } = SqliteStore.prototype;
  let left = writes;
  const dying = vi.spyOn(SqliteStore.prototype, 'put').mockImplementation(function (...args) {
    return left-- > 0 ? put.apply(this, args) : Promise.reject(new Error('killed'));
  });
  await expect(rotate()).rejects.toThrow('killed');
  dying.mockRestore();
  expect(await contentsOf(hub)).toEqual(CONTENTS);
  expect(await using(hub, ({ keys }) => keys.isUnfinished())).toBe(true);
  await backupStore({ ...hub, file: at('midway') });
  const copy = await restored('midway');

  renameSync(at('key'), at('elsewhere'));
  await expect(contentsOf(hub)).rejects.toThrow('needs both the old and the new');
  expect(await contentsOf(copy)).toEqual(CONTENTS);
  renameSync(at('elsewhere'), at('key'));
  await rotate();
  rmSync(at('key'));
  expect(await contentsOf(hub)).toEqual(CONTENTS);
});

it('keeps a write that races with it', async () => {
  await using(hub, async (store) => {
    const { put } = SqliteStore.prototype;
    let hasRaced = false;
    vi.spyOn(SqliteStore.prototype, 'put').mockImplementation(async function (key, value, expected) {
      if (key === 'secrets/a' && !hasRaced && (hasRaced = true)) await store.put(key, 'newer', expected);
      return put.call(this, key, value, expected);
    });
    await store.keys.rotate('key.2', alone);
  });
  rmSync(at('key'));
  expect(await contentsOf(hub)).toEqual({ ...CONTENTS, 'secrets/a': 'newer' });
});

it('changes nothing if a replica lacks the key, or the file is no key of this hub', async () => {
  writeFileSync(at('key.short'), 'short');
  await expect(rotate('key.2', () => Promise.reject(new Error('lacks it')))).rejects.toThrow('lacks it');
  for (const name of ['key.short', 'key.3', 'hub.backup', '../key.2'])
    await expect(rotate(name)).rejects.toThrow('only key, key.2');
  rmSync(at('key.2'));
  expect(await contentsOf(hub)).toEqual(CONTENTS);
});
