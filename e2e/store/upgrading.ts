import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ABSENT, backupStore, listAll, openHubStore, restoreStore, type Store } from '@umbra/store';
import { describe, expect, it, onTestFinished } from 'vitest';
import { temporaryFolder } from '../harness/index.js';
import { open, record, type Backend } from './rig.js';

const FIXTURE = fileURLToPath(new URL('../../libs/store/fixtures/format-1', import.meta.url));
const OPTIONS = {
  encryptionKeyFile: join(FIXTURE, 'key'),
  encrypted: ['secrets/', 'objects:Secret/'],
  createKey: false,
  log: { info: (): void => undefined },
};
const STAMP = 'store/stamp';
const FENCE = 'secrets/a-newer-release-has-upgraded-the-store/stop-this-replica';
const KEYS = ['objects:ConfigMap/default/plain', 'objects:Secret/default/hidden'];

const keysOf = async (store: Store): Promise<string[]> => (await listAll(store)).entries.map(({ key }) => key);

async function openAsHub(url: string): Promise<Store> {
  const store = await openHubStore({ url, ...OPTIONS });
  onTestFinished(() => store.close());
  return store;
}

async function stamp(raw: Store, format: number): Promise<number> {
  const { value = '', revision = ABSENT } = (await raw.get(STAMP)) ?? {};
  return raw.put(STAMP, JSON.stringify({ ...(JSON.parse(value) as object), format }), revision);
}

/** What a driver that replicas share must do when a hub finds it in an older format. */
export function describeUpgrading(backend: Backend): void {
  async function oldStore(): Promise<{ url: string; raw: Store }> {
    const url = await backend.create();
    await restoreStore({ url, file: join(FIXTURE, 'hub.backup'), ...OPTIONS });
    return { url, raw: await open(url) };
  }

  describe('a store of format 1', () => {
    it('is stamped once and then fenced once, before any other write, by replicas that start together', async () => {
      const { url, raw } = await oldStore();
      const watch = record(raw, await raw.revision());
      const replicas = ['a', 'b', 'c', 'd'];
      const written = await Promise.all(replicas.map(async (name) => (await openAsHub(url)).put(name, '', ABSENT)));
      await watch.reaches(Math.max(...written));
      const [first, second, ...rest] = watch.changes.map(({ key }) => key);
      expect([first, second, rest.sort()]).toEqual([STAMP, FENCE, replicas]);
      expect(watch.changes[0]?.value).toContain('"format":2');
    });

    it('is fenced by the next hub if the one that stamped it died, and no hub or backup sees the fence', async () => {
      const { url, raw } = await oldStore();
      await stamp(raw, 2);
      const store = await openAsHub(url);
      expect(await keysOf(raw)).toContain(FENCE);
      expect(await keysOf(store)).toEqual(KEYS);

      const { path, remove } = temporaryFolder('upgrading');
      onTestFinished(remove);
      const copy = { url: `sqlite:${path}/copy.db`, file: join(path, 'backup') };
      await backupStore({ url, file: copy.file });
      await restoreStore({ ...copy, ...OPTIONS });
      expect(await keysOf(await open(copy.url))).toEqual([...KEYS, STAMP]);
    });

    it('is upgraded again if it loses the upgrade under a running hub', async () => {
      const { url, raw } = await oldStore();
      const store = await openAsHub(url);
      const watch = record(store, await store.revision());
      await raw.delete(FENCE, (await raw.get(FENCE))?.revision ?? ABSENT);
      await stamp(raw, 1);

      expect(await keysOf(store)).toEqual(KEYS);
      expect((await raw.get(STAMP))?.value).toContain('"format":2');
      expect(await keysOf(raw)).toContain(FENCE);
      await watch.reaches(await raw.revision());
      expect(watch.changes.filter(({ value }) => value !== undefined)).toEqual([]);
    });
  });

  it('shows a running hub nothing that a newer release writes after its stamp', async () => {
    const { url, raw } = await oldStore();
    const store = await openAsHub(url);
    const watch = record(store, await store.revision());
    await stamp(raw, 3);
    const written = await raw.put('newer', '', ABSENT);
    await expect(watch.reaches(written)).rejects.toThrow('has format 3, and this release reads up to 2');
    await expect(keysOf(store)).rejects.toThrow('has format 3');
    expect(watch.changes).toEqual([]);
  });
}
