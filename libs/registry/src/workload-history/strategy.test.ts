import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer, Kinds, Objects, recordKey, registerApi, WatchCache } from '@umbra/apiserver';
import { withValueAt } from '@umbra/kube';
import { MAX_VALUE_BYTES, openStore } from '@umbra/store';
import pino from 'pino';
import { describe, expect, it, onTestFinished } from 'vitest';
import { withWorkloadHistory } from './strategy.js';

const APPS = '/apis/apps/v1/namespaces/default';
const NUMBER = 'deployment.kubernetes.io/revision';
const USER = { name: 'author', groups: [] };

function workload(kind, name, container, spec = {}) {
  const template = { metadata: { labels: { app: 'web' } }, spec: { containers: [{ name: 'main', ...container }] } };
  const selector = { matchLabels: { app: 'web' } };
  return { apiVersion: 'apps/v1', kind, metadata: { name }, spec: { selector, template, ...spec } };
}
const numberOf = ({ metadata }) => Number(metadata.annotations[NUMBER]);

/** The API in process, on a real store. */
async function serve() {
  const folder = mkdtempSync(join(tmpdir(), 'workload-history-'));
  const store = await openStore(`sqlite:${join(folder, 'store.db')}`);
  const stop = new AbortController();
  const errors: unknown[] = [];
  const cache = await WatchCache.open(store, { signal: stop.signal, onError: (error) => errors.push(error) });
  const parts = { cache, kinds: new Kinds(cache, []), strategy: (kind) => withWorkloadHistory(kind, {}, cache) };
  const objects = new Objects(parts);
  const app = createServer({ tls: { key: '', cert: '', ca: [] }, log: pino({ enabled: false }) });
  registerApi(app, {
    ...parts,
    objects,
    version: '1',
    gate: async () => ({ user: USER, signal: stop.signal, authorize: () => undefined }),
  });
  onTestFinished(async () => {
    stop.abort();
    await app.close();
    await store.close();
    rmSync(folder, { recursive: true });
    expect(errors).toEqual([]);
  });
  await objects.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'default' } }, USER);

  const call = async (method, path, body?, type = 'application/json') => {
    const headers = body && { 'content-type': type };
    const reply = await app.inject({ method, url: APPS + path, payload: JSON.stringify(body), headers });
    return { code: reply.statusCode, body: reply.json(), warning: reply.headers.warning };
  };
  const apply = async (object) => {
    const path = `/${object.kind.toLowerCase()}s/${object.metadata.name}?fieldManager=test&force=true`;
    const { code, body } = await call('PATCH', path, object, 'application/apply-patch+yaml');
    expect(code, body.message).toBeLessThan(300);
  };
  const record = (kind = 'Deployment') => cache.get<any>(recordKey(`${kind}.apps`, 'default', 'web'))!;
  return {
    app,
    cache,
    call,
    apply,
    record,
    list: async (path = '/replicasets') => (await call('GET', path)).body.items,
    deploy: async (...images) => {
      for (const image of images) await apply(workload('Deployment', 'web', { image }));
    },
    observe: (status) => objects.observe(record().key, record().value.object.metadata.uid, () => ({ status })),
  };
}

describe('what history costs', () => {
  it('is no note until the pod template changes, and never a second write', async () => {
    const { cache, apply, deploy, record, list } = await serve();
    const written: string[] = [];
    cache.onChange(({ key }) => written.push(key));
    await deploy('a');
    await apply(workload('Deployment', 'web', { image: 'a' }, { replicas: 3 }));
    // This is also all that a record from the first release holds.
    expect(record().value.notes).toBeUndefined();
    expect((await list()).map(numberOf)).toEqual([1]);
    await deploy('b', 'b');
    expect(written).toEqual(Array(3).fill(record().key));
  });

  it('gives way to a template that needs the room', async () => {
    const { apply, deploy, call, list } = await serve();
    await deploy('a', 'b');
    const padded = { ...workload('Deployment', 'web', { image: 'b' }), padding: 'x'.repeat(MAX_VALUE_BYTES - 4000) };
    await apply(padded);
    expect((await list()).map(numberOf)).toEqual([2]);
    expect((await call('DELETE', '/deployments/web?propagationPolicy=Foreground')).code).toBe(200);
  });
});

describe('reading history', () => {
  it('pages through versions beside templates, as they stood at the first page', async () => {
    const { apply, deploy, call, list } = await serve();
    await apply(workload('ReplicaSet', 'own', { image: 'a' }));
    await deploy('a', 'b', 'c');
    await apply(workload('Deployment', 'web-2', { image: 'a' }));
    const all = await list();
    const paged: unknown[] = [];
    let token = '';
    do {
      const { body } = await call('GET', `/replicasets?limit=2&continue=${token}`);
      paged.push(...body.items);
      token = body.metadata.continue;
      await deploy(`later-${paged.length}`);
    } while (token);
    expect(all).toHaveLength(5);
    expect(paged).toEqual(all);
  });

  it('finds a version by its name or its labels, however long the name of its workload', async () => {
    const { apply, call, list } = await serve();
    for (const name of ['web', `${'a'.repeat(241)}.${'b'.repeat(11)}`])
      for (const image of ['a', 'b']) await apply(workload('Deployment', name, { image }));
    const all = await list('/replicasets?labelSelector=app=web');
    expect(all).toHaveLength(4);
    for (const version of all) {
      const { name, labels } = version.metadata;
      expect(name.length).toBeLessThanOrEqual(253);
      expect((await call('GET', `/replicasets/${name}`)).body).toEqual(version);
      expect(await list(`/replicasets?fieldSelector=metadata.name=${name}`)).toEqual([version]);
      expect(await list(`/replicasets?labelSelector=pod-template-hash=${labels['pod-template-hash']}`)).toEqual([
        version,
      ]);
    }
    expect(await list('/replicasets?labelSelector=app=other')).toEqual([]);
  });

  it('tells a watch of only the versions that a write changes', async () => {
    const { app, cache, call, deploy, observe } = await serve();
    const url = `${APPS}/replicasets?watch=1&resourceVersion=${cache.revision}`;
    await deploy('a', 'b');
    const reply = await app.inject({ url, payloadAsStream: true });
    let text = '';
    reply.stream().on('data', (chunk) => (text += chunk));
    await observe({ observedGeneration: 2 });
    await deploy('a');
    await call('DELETE', '/deployments/web');
    await deploy('b');
    const events = () => text.match(/.*\n/g)?.map((line) => JSON.parse(line));
    await expect
      .poll(() => events()?.map(({ type, object }) => `${type} ${numberOf(object)}`))
      .toEqual([
        ...['ADDED 1', 'MODIFIED 1', 'ADDED 2'],
        ...['MODIFIED 2'],
        ...['MODIFIED 3', 'MODIFIED 2'],
        ...['DELETED 2', 'DELETED 3', 'ADDED 1'],
      ]);
  });

  it('shows in a table the rows of a list', async () => {
    const { app, apply, list } = await serve();
    for (const kind of ['StatefulSet', 'DaemonSet'])
      for (const image of ['a', 'b']) await apply(workload(kind, 'web', { image }));
    const headers = { accept: 'application/json;as=Table;v=v1;g=meta.k8s.io' };
    const { rows } = (await app.inject({ url: `${APPS}/controllerrevisions`, headers })).json();
    const names = (await list('/controllerrevisions')).map(({ metadata }) => metadata.name);
    expect(rows.map(({ cells }) => cells)).toEqual([
      [names[0], 'statefulset.apps/web', 1],
      [names[1], 'statefulset.apps/web', 2],
      [names[2], 'daemonset.apps/web', 1],
      [names[3], 'daemonset.apps/web', 2],
    ]);
  });

  it('counts as ready only the pods that must be of the current version', async () => {
    const { apply, observe, list } = await serve();
    const ready = async () => (await list()).map(({ status }) => status.readyReplicas ?? 0);
    await apply(workload('Deployment', 'web', { image: 'a' }, { replicas: 4 }));
    await observe({ observedGeneration: 1, replicas: 4, updatedReplicas: 4, readyReplicas: 4 });
    expect(await ready()).toEqual([4]);
    await apply(workload('Deployment', 'web', { image: 'b' }, { replicas: 4 }));
    expect(await ready()).toEqual([0, 0]);
    await observe({ observedGeneration: 2, replicas: 4, updatedReplicas: 2, readyReplicas: 3 });
    expect(await ready()).toEqual([0, 1]);
    await observe({ observedGeneration: 2, replicas: 4, updatedReplicas: 4, readyReplicas: 4 });
    expect(await ready()).toEqual([0, 4]);
  });
});

describe('writing', () => {
  it('refuses to change a version or to take its name, and leaves it when told to delete it', async () => {
    const { deploy, call, list } = await serve();
    await deploy('a');
    const [version] = await list();
    const path = `/replicasets/${version.metadata.name}`;
    for (const { code, body } of [
      await call('PUT', path, version),
      await call('PATCH', `${path}/scale`, { spec: { replicas: 2 } }, 'application/merge-patch+json'),
      await call('PATCH', `${path}?fieldManager=test`, version, 'application/apply-patch+yaml'),
    ]) {
      expect([code, body.message]).toEqual([
        405,
        expect.stringContaining('history of Deployment web and is read-only'),
      ]);
    }
    expect(
      (await call('POST', '/replicasets', workload('ReplicaSet', version.metadata.name, { image: 'a' }))).code,
    ).toBe(409);
    expect(await call('DELETE', path)).toMatchObject({
      code: 200,
      warning: [expect.stringContaining('was not deleted')],
    });
    expect(await call('DELETE', '/replicasets')).toMatchObject({ code: 200, body: { items: [] } });
    expect(await list()).toEqual([version]);
  });

  it('stores the number that a Deployment shows neither from a put nor in a copy', async () => {
    const { deploy, observe, call, record } = await serve();
    await deploy('a', 'b');
    await observe({ observedGeneration: 2 });
    const { body: shown } = await call('GET', '/deployments/web');
    const { revision } = record();
    expect(numberOf(shown)).toBe(2);
    expect((await call('PUT', '/deployments/web', shown)).code).toBe(200);
    expect(record().revision).toBe(revision);
    const copy = await call('POST', '/deployments', {
      ...shown,
      metadata: { name: 'copy', annotations: shown.metadata.annotations },
    });
    expect([copy.code, copy.body.metadata.annotations]).toEqual([201, undefined]);
  });

  it('drops a number that an earlier release stored, once the pod template changes', async () => {
    const { cache, deploy, observe, call, record } = await serve();
    await deploy('a');
    await cache.update<any>(record().key, (current) =>
      withValueAt(current!.value, ['object', 'metadata', 'annotations'], { [NUMBER]: '7' }),
    );
    await observe({ observedGeneration: 1 });
    await call('PATCH', '/deployments/web', { metadata: { finalizers: ['a.b/c'] } }, 'application/merge-patch+json');
    expect(numberOf(record().value.object)).toBe(7);
    await deploy('b');
    expect(numberOf((await call('GET', '/deployments/web')).body)).toBe(2);
  });

  it('restores on an undo the fields that kubectl does not know, and no default', async () => {
    const { apply, deploy, call, list, record } = await serve();
    const authored = workload('Deployment', 'web', { image: 'a', tty: false, newerField: 1 });
    await apply(authored);
    await deploy('b');
    const { template } = (await list())[0].spec;
    delete template.metadata.labels['pod-template-hash'];
    delete template.spec.containers[0].newerField;
    const patch = [
      { op: 'replace', path: '/spec/template', value: template },
      { op: 'replace', path: '/metadata/annotations', value: {} },
    ];
    await call('PATCH', '/deployments/web', patch, 'application/json-patch+json');
    expect(record().value.object.spec).toEqual(authored.spec);
  });
});
