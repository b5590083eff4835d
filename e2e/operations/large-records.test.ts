import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { applyAll, builtProgram, conditionOf, run, startHub, subscription, until } from '../harness/index.js';
import { ALL_STORES } from './stores.js';

// Its feeds alone are over the 256 KiB from which a record is stored in pages, as a large fleet's status is.
const feedsUpTo = (count) =>
  Array.from({ length: count }, (_, at) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    namespace: 'default',
    name: `${at}-${'x'.repeat(240)}`,
  }));
const large = (count) => subscription('default/large', feedsUpTo(count));
const KIND = { apiVersion: 'apps.clusternet.io/v1alpha1', kind: 'Subscription', namespace: 'default' };

it.each(Object.keys(ALL_STORES))('serves, watches and restores a Subscription in pages on %s', async (storeName) => {
  const store = await ALL_STORES[storeName]();
  onTestFinished(() => store.stop());
  const hub = await startHub({ store: store.url });
  onTestFinished(() => hub.stop());
  const [seen, watching] = [[], new AbortController()];
  const watch = (async () => {
    for await (const { type, object } of hub.client.watch(KIND, { signal: watching.signal }))
      seen.push(object?.spec?.feeds.length ?? type);
  })().catch(() => undefined);
  await until('the watch', () => seen.includes('SYNCED'));
  await applyAll(hub, large(999), large(1000));
  await until(
    'its status',
    async () => conditionOf(await hub.client.get(large(0)), 'Applied')?.reason === 'FeedNotFound',
  );
  await until('both versions', () => seen.includes(999) && seen.includes(1000));
  watching.abort();
  await watch;

  await hub.kill();
  await hub.restart();
  expect((await hub.client.list(KIND)).items.map(({ spec }) => spec.feeds)).toEqual([feedsUpTo(1000)]);

  const [backup, dataDir] = [join(hub.dataDir, 'backup'), join(hub.dataDir, 'restored')];
  const key = ['--encryption-key-file', join(hub.dataDir, 'encryption.key')];
  const umbraHub = (...args) => run(process.execPath, [builtProgram('umbra-hub'), ...args]);
  await umbraHub('backup', backup, '--data-dir', hub.dataDir, ...(store.url ? ['--store', store.url] : []));
  await umbraHub('restore', backup, '--data-dir', dataDir, ...key);
  expect(readFileSync(join(dataDir, 'umbra.db')).includes('pages/objects:Subscription')).toBe(true);
  const restored = await startHub({ dataDir, flags: key });
  onTestFinished(() => restored.stop());
  expect((await restored.client.get(large(0))).spec.feeds).toEqual(feedsUpTo(1000));
});
