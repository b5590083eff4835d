import { ABSENT, openStore, StoreRefused, StoreUnavailable } from '@umbra/store';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { canUse, startPostgres, until, type Postgres } from '../harness/index.js';
import { describeConformance } from './conformance.js';
import { checkAgainstModel } from './model.js';
import { describeMoving } from './moving.js';
import { open, replicasOf, type Backend } from './rig.js';
import { describeUpgrading } from './upgrading.js';

describe.runIf(await canUse('postgres'))('PostgreSQL', () => {
  let postgres: Postgres;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres?.stop());

  const backend: Backend = {
    create: () => postgres.createDatabase(),
    async storedBytes(url) {
      const values = 'SELECT value FROM umbra_entries UNION ALL SELECT value FROM umbra_changes';
      return Number((await postgres.query(`SELECT sum(length(value)) FROM (${values}) AS stored`, url))[0]?.sum);
    },
  };
  describeConformance(backend);
  describeMoving(backend);
  describeUpgrading(backend);

  it('lets replicas that start together make the tables once', async () => {
    const url = await backend.create();
    const stores = await Promise.all([open(url), open(url), open(url)]);
    expect(await Promise.all(stores.map((store) => store.revision()))).toEqual([1, 1, 1]);
  });

  it('loses and repeats nothing across cut connections and a crash of the server', async () => {
    const replicas = await replicasOf(await backend.create());
    const progress = async (): Promise<void> => {
      const from = await until('the database', () => replicas[0].revision());
      await until('more commits', async () => (await replicas[0].revision()) > from + 30);
    };
    const fault = async (): Promise<void> => {
      await progress();
      await postgres.query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'umbra-hub'",
      );
      await progress();
      await postgres.kill();
      await expect(replicas[0].put('down', '', ABSENT)).rejects.toThrow(StoreUnavailable);
      await postgres.restart();
      await progress();
    };
    expect((await checkAgainstModel(replicas, { seed: 3, steps: 10, fault })).outages).toBeGreaterThan(0);
  });

  it('gives up on a server that does not answer', async () => {
    const url = await backend.create();
    postgres.pause();
    await expect(openStore(url).finally(() => postgres.resume())).rejects.toThrow(StoreUnavailable);
  });

  it.each([
    ['a wrong password', /:\w+@/, ':hunter2@', 'password authentication failed'],
    ['a missing database', '/postgres?', '/missing?', 'does not exist'],
    ['a certificate that it cannot verify', /&sslrootcert=.*/, '', 'certificate'],
    ['a missing authority file', 'ca.crt', 'missing.crt', 'no such file'],
  ])('refuses %s, and does not repeat the password', async (_, pattern, replacement, message) => {
    const url = postgres.url.replace(pattern, replacement);
    const error = await openStore(url).catch((error) => error);
    expect(error).toBeInstanceOf(StoreRefused);
    expect(error.message).toContain(message);
    expect(error.message).not.toContain(new URL(url).password);
  });

  it('refuses tables from a newer release', async () => {
    const url = await backend.create();
    await (await openStore(url)).close();
    await postgres.query('UPDATE umbra_counter SET schema_version = 2', url);
    await expect(openStore(url)).rejects.toThrow('run the newer release');
  });
});
