import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunPods,
  configMap,
  deployment,
  find,
  inClusters,
  manifest,
  reaches,
  startAgent,
  startCluster,
  startHub,
  subscription,
  until,
} from '../harness/index.js';
import { send } from '../access/wire.js';
import { SHARED_STORES } from './stores.js';

const settings = (key) => configMap('default/settings', { key });
const web = deployment('default/web');
const app = (spec?) => subscription('default/app', [settings(''), web], spec);

describe.runIf(canRunPods()).each(Object.keys(SHARED_STORES))('two replicas on %s', (storeName) => {
  let store, a, b, cluster, agent;
  const metrics = async (hub) => (await hub.kubectl(['get', '--raw', '/metrics'])).stdout;
  const leads = async (hub) => /^umbra_hub_leader 1/m.test(await metrics(hub));
  const delivered = async () => (await find(cluster, settings('')))?.data.key;

  beforeAll(async () => {
    [store, cluster] = await Promise.all([SHARED_STORES[storeName](), startCluster({ nodes: true })]);
    const flags = ['--divide-status-from', '1'];
    b = await startHub({ store: store.url, flags });
    await until('the first replica to lead', () => leads(b));
    a = await startHub({
      store: store.url,
      flags: [...flags, '--encryption-key-file', join(b.dataDir, 'encryption.key')],
    });
    agent = await startAgent({ hub: a, cluster, name: 'c1' });
  });
  afterAll(async () => {
    for (const running of [agent, a, b, cluster, store]) await running?.stop();
  });

  it('shows a write on one replica at once on the other', async () => {
    for (let round = 0; round < 30; round++) {
      const [writer, reader] = round % 2 ? [a, b] : [b, a];
      await applyAll(writer, settings(String(round)));
      expect((await reader.client.get(settings(''))).data.key).toBe(String(round));
    }
  });

  it('serves the verbs of the API across replicas', async () => {
    const seen = [];
    const watching = new AbortController();
    const watch = (async () => {
      for await (const event of a.client.watch(
        { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default' },
        { labelSelector: 'sample', signal: watching.signal },
      ))
        seen.push(event.type);
    })();
    await until('the watch', () => seen.includes('SYNCED'));
    const created = await b.client.create(configMap('default/sample', { key: 'one' }, { labels: { sample: 'yes' } }));
    await expect(a.client.create(configMap('default/sample'))).rejects.toMatchObject({
      code: 409,
      reason: 'AlreadyExists',
    });
    await a.client.patch(created, { data: { more: 'two' } }, { type: 'strategic' });
    await expect(b.client.update(created)).rejects.toMatchObject({ code: 409, reason: 'Conflict' });
    await expect(
      b.client.apply(configMap('default/sample', { more: 'three' }), { fieldManager: 'rival' }),
    ).rejects.toMatchObject({ code: 409 });
    const large = manifest('v1', 'Secret', 'default/large', {
      data: { blob: Buffer.alloc(1024 * 1024, 7).toString('base64') },
    });
    await b.client.create(large);
    expect((await a.client.get(large)).data).toEqual(large.data);
    expect(
      (await a.client.list({ apiVersion: 'v1', kind: 'ConfigMap' }, { limit: 1 })).items.map(
        ({ metadata }) => metadata.name,
      ),
    ).toEqual(['sample', 'settings']);
    await b.client.delete(created);
    await expect.poll(() => seen).toEqual(['RESYNC', 'SYNCED', 'ADDED', 'MODIFIED', 'DELETED']);
    watching.abort();
    await watch;
  });

  it('delivers and runs exec for a user on one replica and an agent on the other', async () => {
    await applyAll(b, web, app());
    await reaches(b, app(), 'Ready');
    const { code, stdout } = await b.kubectl(
      ['--server', `${b.url}/clusters/c1/proxy`, 'exec', '-i', 'deploy/web', '--', 'sh', '-c', 'cat; exit 3'],
      { input: 'across replicas', check: false },
    );
    expect([code, stdout]).toEqual([3, 'across replicas']);
  });

  it('lets a paused old leader remove nothing when it wakes', async () => {
    const { uid } = (await cluster.client.get(web)).metadata;
    b.pause();
    // All that it will see at first is a Subscription that selects no cluster.
    await applyAll(a, app(inClusters('none')), app());
    await until('the other replica to lead', () => leads(a));
    b.resume();
    await until('the old leader to step down', async () => !(await leads(b)));
    await applyAll(b, settings('woken'));
    await expect.poll(delivered).toBe('woken');
    expect((await cluster.client.get(web)).metadata.uid).toBe(uid);
  });

  it('drains on SIGTERM: a write that is under way is finished, and the lease is handed on', async () => {
    const body = JSON.stringify(configMap('default/last-words'));
    const request = await a.client.open({
      method: 'POST',
      path: '/api/v1/namespaces/default/configmaps',
      headers: { 'content-type': 'application/json', 'content-length': body.length },
    });
    const answered = new Promise((resolve, reject) =>
      request.on('response', (response) => resolve(response.resume().statusCode)).on('error', reject),
    );
    request.write(body.slice(0, 10));
    await expect.poll(() => metrics(a)).toMatch(/^umbra_hub_requests_in_flight 2/m);
    const exited = a.kill('SIGTERM');
    await until('the drain to begin', () => a.logs().includes('"stopping"'));
    request.end(body.slice(10));
    expect([await answered, await exited]).toEqual([201, 0]);
    await until('the other replica to lead', () => leads(b));
    await a.restart();
  });

  it('resumes delivery after kill -9 of the leader', async () => {
    await applyAll(a, settings('before'));
    await expect.poll(delivered).toBe('before');
    await b.kill('SIGKILL');
    const [killedAt, fresh] = [Date.now(), configMap('default/fresh')];
    await applyAll(a, fresh, subscription('default/fresh', [fresh]));
    await until('a new Subscription to be placed', () => find(cluster, fresh));
    console.log(`on ${storeName}, delivery resumed ${Date.now() - killedAt} ms after the leader was killed`);
    expect(await leads(a)).toBe(true);
  });

  it('refuses writes and readiness while the store is down, removes nothing, and recovers by itself', async () => {
    await store.kill();
    await expect(applyAll(a, settings('lost'))).rejects.toMatchObject({
      code: 503,
      message: expect.stringContaining('the store is unavailable'),
    });
    await expect.poll(async () => (await send(a, '/readyz')).code).toBe(503);
    expect((await send(a, '/livez')).code).toBe(200);
    await store.restart();
    await expect.poll(async () => (await send(a, '/readyz')).code).toBe(200);
    expect([await delivered(), (await a.client.get(settings(''))).data.key]).toEqual(['before', 'before']);
    await applyAll(a, settings('after'));
    await expect.poll(delivered).toBe('after');
  });
});
