import { KubeConfig, makeInformer, CoreV1Api } from '@kubernetes/client-node';
import type { KubeObject } from '@umbra/kube';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startHub, until, type Hub } from '../harness/index.js';
import { del, eventsOf, get, merge, post, respond, send, take } from './wire.js';

let hub: Hub;

beforeAll(async () => {
  hub = await startHub();
});
afterAll(() => hub?.stop());

async function configMapsIn(namespace: string, ...names: string[]): Promise<string> {
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  await send(hub.client, post('/api/v1/namespaces', { metadata: { name: namespace } }));
  for (const name of names) await send(hub.client, post(path, { metadata: { name } }));
  return path;
}

const watch = async (path: string, query: string) =>
  eventsOf(await respond(hub.client, get(`${path}?watch=true&${query}`)));
const versionOf = (object: KubeObject) => Number(object.metadata.resourceVersion);

it('closes the initial events with a bookmark, and goes on from there', async () => {
  const path = await configMapsIn('initial', 'a', 'b');
  const events = await watch(path, 'sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true');
  await send(hub.client, del(`${path}/a`));
  expect(await take(events, 4)).toMatchObject([
    { type: 'ADDED', object: { metadata: { name: 'a' } } },
    { type: 'ADDED', object: { metadata: { name: 'b' } } },
    {
      type: 'BOOKMARK',
      object: { kind: 'ConfigMap', metadata: { annotations: { 'k8s.io/initial-events-end': 'true' } } },
    },
    { type: 'DELETED', object: { metadata: { name: 'a' } } },
  ]);
});

it('ends at its timeout, with a bookmark past the changes that it did not select', async () => {
  const path = await configMapsIn('quiet');
  const { body: other } = await send(hub.client, post(path, { metadata: { name: 'other' } }));
  const events = await take(
    await watch(path, 'labelSelector=none&allowWatchBookmarks=true&timeoutSeconds=1'),
    Infinity,
  );
  expect(events.map(({ type }) => type)).toEqual(['BOOKMARK']);
  expect(versionOf(events[0]!.object)).toBeGreaterThanOrEqual(versionOf(other));
});

it('drops a reader that has stalled, serves the others in full, and expires what it no longer holds', async () => {
  const path = await configMapsIn('busy', 'big');
  const { body: list } = await send(hub.client, get(path));
  const from = `resourceVersion=${versionOf(list)}`;
  const stalled = await respond(hub.client, get(`${path}?watch=true&${from}`));
  const writes = 60;
  const healthy = take(await watch(path, from), writes);
  for (let count = 0; count < writes; count++) {
    await send(hub.client, merge(`${path}/big`, { data: { x: String(count).padEnd(900_000, '.') } }));
  }
  expect(await healthy).toHaveLength(writes);
  await expect(stalled.toArray()).rejects.toThrow('aborted');
  expect(await take(await watch(path, from), Infinity)).toMatchObject([
    { type: 'ERROR', object: { code: 410, reason: 'Expired' } },
  ]);
});

it("keeps a client library's informer right across a restart", async () => {
  const path = await configMapsIn('informed', 'kept', 'dropped');
  const config = new KubeConfig();
  config.loadFromFile(hub.kubeconfig);
  const api = config.makeApiClient(CoreV1Api);
  const informer = makeInformer(config, path, () => api.listNamespacedConfigMap({ namespace: 'informed' }));
  // This library leaves it to its caller to start again after a lost connection.
  let broken = false;
  informer.on('error', () => (broken = true));
  const holds = (names: string) =>
    until(`the informer to hold ${names}`, async () => {
      if (broken) await informer.start().then(() => (broken = false));
      return (
        informer
          .list()
          .map(({ metadata }) => metadata?.name)
          .sort()
          .join() === names
      );
    });
  await informer.start();
  try {
    await holds('dropped,kept');
    await hub.restart();
    await until('the hub to take a write', async () => (await send(hub.client, del(`${path}/dropped`))).code === 200);
    await send(hub.client, post(path, { metadata: { name: 'added' } }));
    await holds('added,kept');
    await send(hub.client, merge(`${path}/kept`, { data: { after: 'restart' } }));
    await expect.poll(() => informer.get('kept', 'informed')?.data).toEqual({ after: 'restart' });
  } finally {
    await informer.stop();
  }
});
