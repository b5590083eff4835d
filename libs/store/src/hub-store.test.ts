import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { Cipher } from './cipher.js';
import {
  ABSENT,
  backupStore,
  listAll,
  MAX_VALUE_BYTES,
  openHubStore,
  openStore,
  restoreStore,
  StoreRefused,
  ValueTooLarge,
  type HubStoreOptions,
  type Store,
} from './index.js';
import { STAMP_KEY } from './stamp.js';

const PLAIN = 'objects:ConfigMap/default/plain';
const HIDDEN = 'objects:Secret/default/hidden';
const ENCRYPTED = ['secrets/', 'objects:Secret/'];
const CONTENTS = { [PLAIN]: 'readable é', [HIDDEN]: 'unreadable é' };

let folder: string;
/** A copy of the store that the first release wrote, which every release must open. */
let hub: HubStoreOptions & { file: string };
let fresh: typeof hub;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'store-'));
  cpSync(new URL('../fixtures/format-1', import.meta.url), folder, { recursive: true });
  const files = { encryptionKeyFile: join(folder, 'key'), file: join(folder, 'hub.backup') };
  hub = { ...files, encrypted: ENCRYPTED, url: `sqlite:${folder}/hub.db`, createKey: true, log: { info: vi.fn() } };
  fresh = { ...hub, url: `sqlite:${folder}/new.db` };
  return () => rmSync(folder, { recursive: true });
});

async function using<T>(opening: Promise<Store>, use: (store: Store) => Promise<T>): Promise<T> {
  const store = await opening;
  return use(store).finally(() => store.close());
}

function contentsOf(options: HubStoreOptions): Promise<Record<string, string>> {
  return using(openHubStore(options), async (store) =>
    Object.fromEntries((await listAll(store)).entries.map(({ key, value }) => [key, value])),
  );
}

function editRaw(key: string, edit: (value: string) => string): Promise<number> {
  return using(openStore(hub.url), async (store) => {
    const entry = (await store.get(key))!;
    return store.put(key, edit(entry.value), entry.revision);
  });
}

const rawOf = (url: string) => using(openStore(url), (store) => listAll(store));

async function formatOf(url: string): Promise<number> {
  return JSON.parse((await using(openStore(url), (store) => store.get(STAMP_KEY)))!.value).format;
}

describe("a hub's store", () => {
  it('opens what the first release wrote', async () => {
    expect(await contentsOf(hub)).toEqual(CONTENTS);
  });

  it('is upgraded by one write, of its stamp, and only once', async () => {
    const before = await rawOf(hub.url);
    await contentsOf(hub);
    await contentsOf(hub);
    const { entries, revision } = await rawOf(hub.url);
    expect(revision).toBe(before.revision + 1);
    expect(entries.filter((entry) => entry.revision === revision)).toMatchObject([{ key: STAMP_KEY }]);
    expect(await formatOf(hub.url)).toBe(2);
    expect(hub.log.info).toHaveBeenCalledExactlyOnceWith({ from: 1, to: 2 }, expect.stringContaining('upgraded'));
  });

  it('makes a private key file for a new store, only if asked', async () => {
    const encryptionKeyFile = join(folder, 'new.key');
    await expect(openHubStore({ ...fresh, encryptionKeyFile, createKey: false })).rejects.toThrow('openssl rand');
    expect(await contentsOf({ ...fresh, encryptionKeyFile })).toEqual({});
    expect(statSync(encryptionKeyFile).mode & 0o777).toBe(0o600);
    expect(hub.log.info).toHaveBeenCalledOnce();
  });

  it('refuses a wrong, short or missing key, and makes no new one', async () => {
    writeFileSync(hub.encryptionKeyFile, 'another key that is quite long enough');
    await expect(openHubStore(hub)).rejects.toThrow('is not the key that the store is encrypted with');
    writeFileSync(hub.encryptionKeyFile, 'short');
    await expect(openHubStore(hub)).rejects.toThrow('shorter than 32 bytes');
    rmSync(hub.encryptionKeyFile);
    await expect(openHubStore(hub)).rejects.toThrow('there is no key at');
    expect(existsSync(hub.encryptionKeyFile)).toBe(false);
    expect(await formatOf(hub.url)).toBe(1);
  });

  it('refuses a newer format, and leaves it untouched', async () => {
    await editRaw(STAMP_KEY, () => '{"format":3}');
    const before = readFileSync(join(folder, 'hub.db'));
    await expect(openHubStore(hub)).rejects.toThrow('has format 3, and this release reads up to 2');
    expect(readFileSync(join(folder, 'hub.db')).equals(before)).toBe(true);
  });

  it('shows secrets to its watchers, and to nobody who reads its files or backups', async () => {
    const keys = ['secrets/authority', 'objects:Secret/a/b'];
    const file = join(folder, 'live.backup');
    await using(openHubStore(hub), async (store) => {
      const from = await store.revision();
      await Promise.all(keys.map((key) => store.put(key, 'hunter2', ABSENT)));
      for await (const changes of store.watch(from, new AbortController().signal)) {
        expect(changes.map(({ value }) => value)).toEqual(keys.map(() => 'hunter2'));
        break;
      }
      expect(await backupStore({ url: hub.url, file })).toMatchObject({ entries: 4 });
      await expect(store.put('large', 'x'.repeat(MAX_VALUE_BYTES + 1), ABSENT)).rejects.toThrow(ValueTooLarge);
    });
    const files = [
      gunzipSync(readFileSync(file)),
      ...readdirSync(folder).map((name) => readFileSync(join(folder, name))),
    ];
    expect(files.filter((bytes) => bytes.includes('hunter2'))).toEqual([]);
  });

  it('refuses a secret that was put there in the clear', async () => {
    await editRaw(HIDDEN, () => 'forged');
    await expect(contentsOf(hub)).rejects.toThrow(`${HIDDEN} has been damaged or altered`);
  });

  it('unseals any value, but only under the key that it was sealed for', () => {
    const cipher = new Cipher(Buffer.alloc(32), ENCRYPTED);
    fc.assert(
      fc.property(fc.string({ unit: 'binary' }), (value) => {
        const sealed = cipher.seal('secrets/a', value);
        expect(cipher.unseal('secrets/a', sealed)).toBe(value);
        expect(() => cipher.unseal('secrets/b', sealed)).toThrow(StoreRefused);
      }),
      { seed: 1 },
    );
  });
});

describe('a backup', () => {
  it('restores what the first release wrote', async () => {
    expect(await restoreStore(fresh)).toMatchObject({ entries: 2 });
    expect(await formatOf(fresh.url)).toBe(1);
    expect(await contentsOf(fresh)).toEqual(CONTENTS);
  });

  it('leaves a store of an older format as it is, and has that format itself', async () => {
    const [before, file] = [readFileSync(join(folder, 'hub.db')), join(folder, 'later.backup')];
    await backupStore({ url: hub.url, file });
    expect(readFileSync(join(folder, 'hub.db')).equals(before)).toBe(true);
    await restoreStore({ ...fresh, file });
    expect(await formatOf(fresh.url)).toBe(1);
  });

  it('is transformed in the clear on its way in', async () => {
    await restoreStore({
      ...fresh,
      transform: ({ key, value }) => (key === PLAIN ? undefined : { key: 'secrets/moved', value: `${value}!` }),
    });
    expect(await contentsOf(fresh)).toEqual({ 'secrets/moved': 'unreadable é!' });
  });

  it('never replaces a file, or goes into a store that has data', async () => {
    await expect(backupStore(hub)).rejects.toThrow('already exists');
    await expect(restoreStore(hub)).rejects.toThrow("already holds a hub's data");
    expect(await contentsOf(hub)).toEqual(CONTENTS);
  });

  it('leaves a store that no hub opens if it stops half-way, and can be restored again', async () => {
    const transform = ({ key }: { key: string }) => ({ key: key === HIDDEN ? 'bad\0key' : 'stray', value: '' });
    await expect(restoreStore({ ...fresh, transform })).rejects.toThrow('NUL');
    await expect(openHubStore(fresh)).rejects.toThrow('has not finished');
    await expect(backupStore({ ...fresh, file: join(folder, 'half.backup') })).rejects.toThrow('has not finished');
    await restoreStore(fresh);
    expect(await contentsOf(fresh)).toEqual(CONTENTS);
  });

  it('is refused, before the store is touched, if it is cut short or changed anywhere', async () => {
    const packed = readFileSync(fresh.file);
    const text = gunzipSync(packed);
    const damage = fc.oneof(
      fc.nat(packed.length - 1).map((end) => packed.subarray(0, end)),
      fc.nat(text.length - 1).map((end) => gzipSync(text.subarray(0, end))),
      fc.nat(text.length - 1).map((at) => gzipSync(text.map((byte, index) => (index === at ? byte ^ 1 : byte)))),
    );
    await fc.assert(
      fc.asyncProperty(damage, async (bytes) => {
        writeFileSync(fresh.file, bytes);
        await expect(restoreStore(fresh)).rejects.toThrow(StoreRefused);
      }),
      { seed: 1, numRuns: 200 },
    );
    expect(existsSync(join(folder, 'new.db'))).toBe(false);
  });

  it('is refused with the wrong key, or from a newer release', async () => {
    writeFileSync(fresh.encryptionKeyFile, 'another key that is quite long enough');
    await expect(restoreStore(fresh)).rejects.toThrow('is not the key that the backup is encrypted with');
    writeFileSync(fresh.file, gzipSync('{"kind":"UmbraBackup","version":2}\n'));
    await expect(restoreStore(fresh)).rejects.toThrow('run the newer release');
  });
});
