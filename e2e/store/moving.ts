import { join } from 'node:path';
import { ABSENT, backupStore, listAll, MAX_VALUE_BYTES, openHubStore, restoreStore } from '@umbra/store';
import { expect, it, onTestFinished } from 'vitest';
import { temporaryFolder } from '../harness/index.js';
import { noise } from './conformance.js';
import { open, type Backend } from './rig.js';

const log = { info: (): void => undefined };

/** What every driver must do under a hub: keep its secrets, and let it move in and out. */
export function describeMoving(backend: Backend): void {
  it('takes a hub from SQLite and gives it back, with its secrets encrypted throughout', async () => {
    const { path: folder, remove } = temporaryFolder('moving');
    onTestFinished(remove);
    const key = {
      encryptionKeyFile: join(folder, 'key'),
      encrypted: ['secrets/', 'objects:Secret/'],
      createKey: true,
      log,
    };
    const contents = new Map([
      ['objects:ConfigMap/default/plain', 'anyone may read this'],
      ['objects:Secret/default/large', noise(MAX_VALUE_BYTES)],
      ['secrets/authority', 'a private key'],
    ]);
    let url = `sqlite:${folder}/first.db`;
    let store = await openHubStore({ url, ...key });
    for (const [name, value] of contents) await store.put(name, value, ABSENT);
    for (let edit = 0; edit < 20; edit++) await store.delete('brief', await store.put('brief', '', ABSENT));

    for (const [index, next] of [await backend.create(), `sqlite:${folder}/last.db`].entries()) {
      const file = join(folder, `${index}.backup`);
      const { revision } = await backupStore({ url, file });
      await store.close();
      await restoreStore({ url: next, file, ...key });
      url = next;

      const raw = await open(url);
      expect((await raw.get('secrets/authority'))?.value).toMatch(/^aes-256-gcm:/);
      await raw.close();
      store = await openHubStore({ url, ...key });
      const { entries } = await listAll(store);
      expect(entries.map((entry) => [entry.key, entry.value === contents.get(entry.key)])).toEqual(
        [...contents.keys()].map((name) => [name, true]),
      );
      expect(Math.min(...entries.map((entry) => entry.revision))).toBeGreaterThan(revision);
    }
    await store.close();
  });

  it('has nothing to back up before a hub has used it', async () => {
    const { path: folder, remove } = temporaryFolder('moving');
    onTestFinished(remove);
    await expect(backupStore({ url: await backend.create(), file: join(folder, 'backup') })).rejects.toThrow(
      "holds no hub's data",
    );
  });
}
