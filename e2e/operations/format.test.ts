import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { listAll, openStore } from '@umbra/store';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  allFinished,
  builtProgram,
  canRunRelease,
  freePort,
  RELEASES,
  run,
  startHub,
  Teardown,
  temporaryFolder,
} from '../harness/index.js';
import { readAnswers, withoutNewerConditions } from './answers.js';
import { copyFixture, expectedOf, FIXTURES } from './fixture.js';
import { listRevisions, revisionsAreRecorded } from './revisions.js';
import { TEMPLATES } from './rich-state.js';
import { statusIsCurrent } from './status-pass.js';
import { ALL_STORES } from './stores.js';

const release = RELEASES.find(({ version }) => version === '0.1.0')!;
const FIXTURE = 'release-0.1.0';
const { password } = TEMPLATES.password.stringData;
/** The Secret's value, plain and as it is stored, and the override's, in a patch and applied. */
const SECRETS = [password, btoa(password), '\\"key\\":\\"local\\"', '"key":"local"'];
const REFUSAL = /^umbra-hub: .+ has format 2, and this release reads up to 1: run the newer release that wrote it\n$/;

// The tests of one store are the steps of one upgrade, and each starts where the last one ended.
describe.runIf(await canRunRelease(release)).each(Object.keys(ALL_STORES))('format 1 on %s', (storeName) => {
  const teardown = new Teardown();
  let folder, store, url, hubs;
  const command = (by, args, options?) =>
    run(process.execPath, [builtProgram('umbra-hub', by), ...args, '--data-dir', folder, '--store', url], options);

  let backups = 0;
  async function backUp(by?) {
    const file = join(folder, `${++backups}.backup`);
    await command(by, ['backup', file]);
    const [header, ...lines] = gunzipSync(readFileSync(file)).toString().trim().split('\n');
    const entries = lines.slice(0, -1).map((line) => JSON.parse(line));
    return { file, contents: { revision: JSON.parse(header).revision, entries } };
  }

  beforeAll(async () => {
    const { path, remove } = temporaryFolder('format');
    teardown.add(remove);
    store = await ALL_STORES[storeName]();
    teardown.add(() => store.stop());
    [folder, url] = [path, store.url ?? `sqlite:${path}/umbra.db`];
    copyFixture(FIXTURE, folder, { withStore: false });
    await command(release, ['restore', join(FIXTURES, FIXTURE, 'hub.backup')]);
  });
  afterAll(() => teardown.run());

  it('is left as it is by a backup', async () => {
    const { contents } = await backUp();
    expect(contents.entries).toContainEqual({ key: 'store/stamp', value: expect.stringContaining('"format":1') });
    // The release's own backup is taken second, so it would show whatever the first had changed.
    expect((await backUp(release)).contents).toEqual(contents);
    expect((await backUp()).contents).toEqual(contents);
  });

  it('is upgraded by one of the replicas that start together, and what runs becomes Revision 1', async () => {
    const options = { store: url, flags: ['--encryption-key-file', join(folder, 'encryption.key')] };
    hubs = await allFinished(
      Array.from({ length: store.url ? 2 : 1 }, async () => {
        const hub = await startHub(options);
        teardown.add(() => hub.stop());
        return hub;
      }),
    );
    expect(hubs.filter((hub) => hub.logs().includes("upgraded the store's format"))).toHaveLength(1);
    await revisionsAreRecorded(hubs[0]);
    await statusIsCurrent(hubs[0]);
    const { answers } = expectedOf(FIXTURE);
    for (const hub of hubs) {
      expect(withoutNewerConditions(await readAnswers(hub, Object.keys(answers)))).toMatchObject(answers);
      expect(new Set((await listRevisions(hub)).map(({ spec }) => spec.revision))).toEqual(new Set([1]));
    }
  });

  it('keeps the Secrets and overrides of Revisions unreadable, in the store and in a backup', async () => {
    for (const hub of hubs) await hub.kill('SIGTERM');
    const raw = await openStore(url);
    const { entries: stored } = await listAll(raw).finally(() => raw.close());
    for (const entries of [stored, (await backUp()).contents.entries]) {
      const versions = entries.filter(({ key }) => key.startsWith('revision-parts/'));
      expect(versions.map(({ key }) => key)).toContainEqual(expect.stringContaining('Secret/shop/password'));
      expect(versions.filter(({ value }) => !value.startsWith('aes-256-gcm:'))).toEqual([]);
      expect(entries.filter(({ value }) => SECRETS.some((secret) => value.includes(secret)))).toEqual([]);
    }
    const files = readdirSync(folder).filter((name) => name.startsWith('umbra.db'));
    expect(files.filter((name) => SECRETS.some((text) => readFileSync(join(folder, name)).includes(text)))).toEqual([]);
  });

  it('is then refused by the release, as is its backup, and left untouched', async () => {
    const { file, contents } = await backUp();
    const attempts = [
      ['--listen', `127.0.0.1:${await freePort()}`],
      ['backup', join(folder, 'refused.backup')],
      ['restore', file],
    ];
    for (const args of attempts) {
      const { code, stderr } = await command(release, args, { check: false });
      expect([code, stderr]).toEqual([1, expect.stringMatching(REFUSAL)]);
    }
    expect((await backUp()).contents).toEqual(contents);
  });
});
