import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ABSENT, listAll, openStore, StoreRefused, StoreUnavailable } from '@umbra/store';
import Database from 'better-sqlite3';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { canMount, Daemon, run, temporaryFolder } from '../harness/index.js';
import { describeConformance, noise } from './conformance.js';
import { describeMoving } from './moving.js';
import { open, record, type Backend } from './rig.js';

const folder = temporaryFolder('sqlite');
afterAll(folder.remove);

const newPath = (): string => join(folder.path, `${randomUUID()}.db`);
const backend: Backend = {
  create: () => `sqlite:${newPath()}`,
  storedBytes: (url) => ['', '-wal'].reduce((sum, end) => sum + statSync(url.replace('sqlite:', '') + end).size, 0),
};

describeConformance(backend);
describeMoving(backend);

it('refuses a second hub on the file until the first is killed, and loses no acknowledged write', async () => {
  const path = newPath();
  const script = `
    const { openStore } = await import(${JSON.stringify(new URL('../../libs/store/src/index.ts', import.meta.url))});
    const store = await openStore(${JSON.stringify(`sqlite:${path}`)});
    for (let count = 1; ; count++) console.log('stored', count, await store.put('key' + count, 'value', 0));`;
  const writer: Daemon = new Daemon({
    name: 'writer',
    program: process.execPath,
    args: ['--import', import.meta.resolve('tsx'), '--input-type=module', '--eval', script],
    env: { TSX_TSCONFIG_PATH: join(process.cwd(), 'tsconfig.json') },
    folder: folder.path,
    ready: () => writer.logs().includes('stored 100 '),
  });
  await writer.start();
  symlinkSync(path, `${path}.alias`);
  await expect(openStore(`sqlite:${path}`)).rejects.toThrow(/another hub is using .*: stop it/);
  await expect(openStore(`sqlite:${path}.alias`)).rejects.toThrow('another hub is using');
  await writer.kill();

  const { entries } = await listAll(await open(`sqlite:${path}`));
  const stored = new Set(entries.map(({ key, revision }) => `stored ${key.slice(3)} ${revision}`));
  expect(
    writer
      .logs()
      .match(/^stored .*(?=\n)/gm)
      ?.filter((line) => !stored.has(line)),
  ).toEqual([]);
});

it.each([
  ['from a newer release', 'PRAGMA user_version = 2', 'run the newer release'],
  ['of another program', 'PRAGMA application_id = 7', "another program's database"],
])('refuses a database %s, and leaves it untouched', async (_, statement, message) => {
  const path = newPath();
  await (await openStore(`sqlite:${path}`)).close();
  new Database(path).exec(statement).close();
  const before = readFileSync(path);
  await expect(openStore(`sqlite:${path}`)).rejects.toThrow(message);
  expect(readFileSync(path).equals(before)).toBe(true);
});

it('refuses what is not a database, a missing folder and an unknown scheme', async () => {
  const path = newPath();
  writeFileSync(path, 'some text that is long enough to be taken for a header'.repeat(10));
  for (const url of [`sqlite:${path}`, `sqlite:${folder.path}/missing/hub.db`, 'sqlite:', 'mysql://host/db']) {
    await expect(openStore(url)).rejects.toThrow(StoreRefused);
  }
});

it.runIf(canMount())('fails writes while the disk is full, and recovers when there is room', async () => {
  const disk = join(folder.path, 'disk');
  mkdirSync(disk);
  await run('mount', ['-t', 'tmpfs', '-o', 'size=2m', 'tmpfs', disk]);
  onTestFinished(async () => void (await run('umount', [disk])));
  const store = await open(`sqlite:${disk}/hub.db`);
  const seen = record(store, await store.revision());
  await store.put('before', 'value', ABSENT);

  expect(() => writeFileSync(join(disk, 'filler'), Buffer.alloc(4 * 1024 * 1024))).toThrow('ENOSPC');
  await expect(store.put('during', noise(100_000), ABSENT)).rejects.toThrow(StoreUnavailable);
  expect((await store.get('before'))?.value).toBe('value');

  rmSync(join(disk, 'filler'));
  await seen.reaches(await store.put('after', noise(100_000), ABSENT));
  expect(seen.changes.map(({ key }) => key)).toEqual(['before', 'after']);
});
