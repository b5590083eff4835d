import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { listAll, openHubStore, openStore } from '@umbra/store';
import { ENCRYPTED } from '@umbra/registry';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  builtProgram,
  Daemon,
  freePort,
  run,
  startCluster,
  startHub,
  startPostgres,
  temporaryFolder,
  until,
} from '../harness/index.js';
import { readAnswers, withoutNewerConditions } from './answers.js';
import { copyFixture, expectedOf, FIXTURES } from './fixture.js';
import { revisionsAreRecorded, revisionsByDelivery } from './revisions.js';
import { statusIsCurrent } from './status-pass.js';

const FIXTURE = 'release-0.1.0';
const { answers } = expectedOf(FIXTURE);

/** Loaded into the hub. It sends the hub SIGKILL once the `count`th commit that has a key under `prefix` is durable. */
const killer = (prefix, count) => `
  const { prototype } = require(${JSON.stringify(createRequire(import.meta.url).resolve('better-sqlite3'))});
  const { transaction } = prototype;
  let left = ${count};
  prototype.transaction = function (body) {
    const commit = transaction.call(this, body);
    return (...args) => {
      const result = commit(...args);
      if (args[0]?.some(({ key }) => key.startsWith(${JSON.stringify(prefix)})) && --left === 0) {
        require('node:fs').writeSync(2, 'killed after a commit');
        process.kill(process.pid, 'SIGKILL');
      }
      return result;
    };
  };`;

/** Each kind of write that an upgrade makes. With the setting, it is each of that many commits instead. */
const POINTS = process.env.UMBRA_E2E_COMMITS
  ? Array.from({ length: Number(process.env.UMBRA_E2E_COMMITS) }, (_, index) => ['', index + 1])
  : ['store/stamp', 'revision-parts/', 'revisions/', 'ledgers/', 'objects:Delivery', 'objects:Subscription'].map(
      (prefix) => [prefix, 1],
    );

const root = temporaryFolder('interrupted');
afterAll(root.remove);

let copies = 0;
/** A data directory, and a store of format 1: the fixture's own, or its backup restored into `url`. */
async function oldStore(url?) {
  const dataDir = join(root.path, String(++copies));
  mkdirSync(dataDir);
  copyFixture(FIXTURE, dataDir, { withStore: !url });
  const store = url ?? `sqlite:${dataDir}/umbra.db`;
  const flags = ['--data-dir', dataDir, '--store', store];
  if (url)
    await run(process.execPath, [
      builtProgram('umbra-hub'),
      'restore',
      join(FIXTURES, FIXTURE, 'hub.backup'),
      ...flags,
    ]);
  return { dataDir, store, flags };
}

async function doomedHub({ dataDir, flags }, nodeFlags = []) {
  const args = [...nodeFlags, builtProgram('umbra-hub'), ...flags, '--listen', `127.0.0.1:${await freePort()}`];
  return new Daemon({ name: 'doomed', program: process.execPath, args, folder: dataDir });
}

const withoutTimes = (key, value) => (/^(time|at|since|.*At|.*Since|.*Timestamp)$/.test(key) ? undefined : value);

/** Lets a hub finish the upgrade. Gives where each cluster then is, and the records that delivery is derived from. */
async function finishUpgrade({ dataDir, store }) {
  const hub = await startHub({ dataDir, store });
  let deliveries;
  try {
    await revisionsAreRecorded(hub);
    await statusIsCurrent(hub);
    expect(withoutNewerConditions(await readAnswers(hub, Object.keys(answers)))).toMatchObject(answers);
    deliveries = await revisionsByDelivery(hub);
    await hub.kill('SIGTERM');
  } finally {
    await hub.stop();
  }
  const opened = await openHubStore({
    url: store,
    encryptionKeyFile: join(dataDir, 'encryption.key'),
    encrypted: ENCRYPTED,
    createKey: false,
    log: { info: () => undefined },
  });
  const { entries } = await listAll(opened).finally(() => opened.close());
  const records = entries
    .filter(({ key }) => /^(revision-parts|revisions|ledgers|entries|tombstones|kept)[/:]/.test(key))
    .map(({ key, value }) => [key, JSON.parse(value, withoutTimes)]);
  // A Revision's own UID is drawn at random.
  for (const [key, record] of records) if (key.startsWith('revisions/')) delete record.object.metadata.uid;
  return { deliveries, records: Object.fromEntries(records) };
}

let uninterrupted;
beforeAll(async () => void (uninterrupted = await finishUpgrade(await oldStore())));

describe('an upgrade of SQLite', () => {
  it.concurrent.for(POINTS)('ends the same after kill -9 at a write of "%s", commit %i', async ([prefix, count]) => {
    const old = await oldStore();
    const script = join(old.dataDir, 'killer.cjs');
    writeFileSync(script, killer(prefix, count));
    const doomed = await doomedHub(old, ['--require', script]);
    await doomed.start();
    await until('the hub to be killed', () => doomed.logs().includes('killed after a commit')).finally(() =>
      doomed.kill(),
    );
    expect(await finishUpgrade(old)).toEqual(uninterrupted);
  });
});

// The kill comes from outside, as soon as a watch of the store shows the write, so other writes are then under way.
describe('an upgrade of a shared store', () => {
  let postgres, host;
  beforeAll(async () => {
    postgres = await startPostgres();
    host = await startCluster({ controllers: false });
  });
  afterAll(() => Promise.all([postgres?.stop(), host?.stop()]));
  const stores = {
    PostgreSQL: () => postgres.createDatabase(),
    'custom resources': () => `crd:${host.kubeconfig}?namespace=default`,
  };

  it.concurrent.for(Object.keys(stores))(
    'ends the same on %s after kill -9 at its stamp, and among its Revisions',
    async (storeName, { onTestFinished }) => {
      const old = await oldStore(await stores[storeName]());
      const raw = await openStore(old.store);
      onTestFinished(() => raw.close());
      for (const prefix of ['store/stamp', 'revision-parts/']) {
        const [doomed, from] = [await doomedHub(old), await raw.revision()];
        await doomed.start();
        try {
          for await (const changes of raw.watch(from, AbortSignal.timeout(60_000)))
            if (changes.some(({ key }) => key.startsWith(prefix))) break;
        } finally {
          await doomed.kill('SIGKILL');
        }
        expect((await listAll(raw)).entries.map(({ key }) => key)).toContainEqual(expect.stringContaining(prefix));
      }
      expect(await finishUpgrade(old)).toEqual(uninterrupted);
    },
  );
});
