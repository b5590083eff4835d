import { ABSENT, HistoryCompacted, listAll, MAX_VALUE_BYTES, StoreRolledBack, StoreUnavailable } from '@umbra/store';
import { describe, expect, it, onTestFinished } from 'vitest';
import { canUse, startCluster, startPostgres, startRelay, until } from '../harness/index.js';
import { open, record } from './rig.js';

async function kept(starting) {
  const started = await starting;
  onTestFinished(() => started.stop());
  return started;
}

/** Writes until the history from before is compacted. */
async function flood(store) {
  const value = 'x'.repeat(MAX_VALUE_BYTES);
  for (let edit = 0, revision = ABSENT; edit < 18; edit++) revision = await store.put('flood', value, revision);
}

/** `store` has shown the revision `lost`. `other` is a replica that has only known the new history. */
async function expectRollback(store, other, lost) {
  const rollback = await until('the store to answer', async () => {
    const outcome = await store.put('stale', '', ABSENT).catch((error) => error);
    return outcome.constructor !== StoreUnavailable && outcome;
  });
  expect(rollback).toBeInstanceOf(StoreRolledBack);
  for (const call of [() => store.revision(), () => store.get('a'), () => listAll(store)])
    await expect(call()).rejects.toBe(rollback);
  await expect(record(store, lost).reaches(Infinity)).rejects.toBe(rollback);
  expect(await other.get('stale')).toBeUndefined();

  rollback.acknowledge();
  await expect(store.put('a', 'again', ABSENT)).rejects.toThrow('is not at revision');
  expect(await store.revision()).toBe(await other.revision());
  expect(await store.put('next', '', ABSENT)).toBeGreaterThan(lost + 1000);
  expect((await store.get('a')).value).toBe('kept');
}

describe.runIf(await canUse('postgres'))('PostgreSQL', () => {
  it('tells a rollback from compaction, though the new history has overtaken the old and been compacted', async () => {
    const primary = await kept(startPostgres());
    const address = await kept(startRelay(primary.url));
    const [store, reader, behind] = [await open(address.url), await open(address.url), await open(address.url)];
    const created = await store.put('a', 'kept', ABSENT);
    await behind.revision();
    const standby = await primary.startStandby();
    await standby.fallBehind();
    const lost = await store.put('a', 'lost', created);
    await reader.revision();

    address.redirect(standby.url);
    await expect.poll(() => store.revision().catch(String)).toContain('a standby that has not caught up');
    await standby.promote();
    const other = await open(standby.url);
    await flood(other);
    await expect(record(behind, created).reaches(Infinity)).rejects.toThrow(HistoryCompacted);
    await expect(record(reader, lost).reaches(Infinity)).rejects.toThrow(StoreRolledBack);
    await expectRollback(store, other, lost);
  });

  it('notices a rollback to before the tables had epochs', async () => {
    const postgres = await kept(startPostgres());
    const store = await open(postgres.url);
    await store.put('a', 'value', ABSENT);
    await postgres.query(`
      DROP FUNCTION umbra_track_epoch, umbra_includes, umbra_commit_after CASCADE;
      DROP TABLE umbra_epochs;
      ALTER TABLE umbra_counter DROP epoch, DROP server`);
    await expect(record(store, 1).reaches(Infinity)).rejects.toThrow(StoreRolledBack);
  });
});

it('tells a restored etcd from compaction, though the new log has overtaken the old and been swept', async () => {
  const host = await kept(startCluster({ controllers: false }));
  const url = `crd:${host.kubeconfig}?namespace=default`;
  const store = await open(url);
  const created = await store.put('a', 'kept', ABSENT);
  const behind = await open(url);
  const restore = host.snapshotEtcd();
  const lost = await store.put('a', 'lost', created);

  await restore();
  const other = await open(url);
  await flood(other);
  expect(await until('the host', () => behind.revision())).toBe(await other.revision());
  await expectRollback(store, other, lost);
});
