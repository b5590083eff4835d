import { readFileSync, writeFileSync } from 'node:fs';
import { ABSENT, openStore, StoreRefused, StoreUnavailable } from '@umbra/store';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { canRunPgBouncer, canUse, freePort, startPgBouncer, startPostgres, until } from '../harness/index.js';
import { checkAgainstModel } from './model.js';
import { open, replicasOf } from './rig.js';

describe.runIf(await canUse('postgres'))('connecting to PostgreSQL', () => {
  let postgres;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres?.stop());

  const withQuery = (url, query) => url.replace(/\?.*/, query);
  const withHosts = (url, hosts) => url.replace(/@[^/]+/, `@${hosts.join()}`);
  const hostOf = ({ url }) => new URL(url).host;

  it.each(['', '?sslmode=no-verify'])('uses TLS with "%s"', async (query) => {
    expect(await (await open(withQuery(await postgres.createDatabase(), query))).revision()).toBe(1);
  });

  it('verifies with sslmode=require, and says what to set', async () => {
    const url = await postgres.createDatabase();
    const refusal = await openStore(withQuery(url, '?sslmode=require')).catch((error) => error);
    expect(refusal).toBeInstanceOf(StoreRefused);
    expect(refusal.message).toMatch(/sslrootcert=FILE.*sslmode=no-verify/);
    await open(url.replace('verify-full', 'require'));
  });

  it('does without TLS where the server allows none, unless the URL asks for it', async () => {
    const url = await postgres.createDatabase();
    const [{ hba_file: file }] = await postgres.query('SHOW hba_file');
    const name = new URL(url).pathname.slice(1);
    const rules = `hostssl ${name} all all reject\nhostnossl ${name} all all scram-sha-256\n`;
    writeFileSync(file, rules + readFileSync(file, 'utf8'));
    await postgres.query('SELECT pg_reload_conf()');
    await until('the new rules', () => postgres.query('SELECT 1', withQuery(url, '')));
    await open(withQuery(url, ''));
    await expect(openStore(url)).rejects.toThrow(StoreRefused);
    await expect(openStore(url.replace('sslmode=verify-full&', ''))).rejects.toThrow(StoreRefused);
  });

  it('names each host that cannot be reached, and no password', async () => {
    const hosts = [`127.0.0.1:${await freePort()}`, `[::1]:${await freePort()}`];
    const failure = await openStore(withHosts(postgres.url, hosts)).catch((error) => error);
    expect(failure).toBeInstanceOf(StoreUnavailable);
    for (const host of hosts) expect(failure.message).toContain(host);
    expect(failure.message).not.toContain(new URL(postgres.url).password);
  });

  describe.runIf(canRunPgBouncer())('through PgBouncer', () => {
    it.each(['session', 'transaction'] as const)('loses and repeats nothing in %s mode', async (mode) => {
      const pooler = await startPgBouncer(postgres, mode);
      onTestFinished(() => pooler.stop());
      const url = pooler.before(await postgres.createDatabase());
      await expect(openStore(`${url}?sslmode=require`)).rejects.toThrow(/does not support SSL.*sslmode/);
      expect((await checkAgainstModel(await replicasOf(url), { seed: 5, steps: 60 })).outages).toBe(0);
    });
  });

  // Last, as it ends the first server.
  it('finds the primary among several hosts, and the next one after a failover', async () => {
    const url = await postgres.createDatabase();
    const standby = await postgres.startStandby();
    const store = await open(withHosts(url, [`127.0.0.1:${await freePort()}`, hostOf(standby), hostOf(postgres)]));
    await store.put('before', '1', ABSENT);
    await standby.catchUp();
    await postgres.kill();
    await expect(store.put('between', '2', ABSENT)).rejects.toThrow(StoreUnavailable);
    await standby.promote();
    await until('a write', () => store.put('after', '3', ABSENT));
    const there = withHosts(url, [hostOf(standby)]);
    expect(await standby.query('SELECT FROM umbra_entries', there)).toHaveLength(2);
  });
});
