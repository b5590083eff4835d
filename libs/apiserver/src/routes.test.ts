import { forbidden, withValueAt, type JsonObject, type KubeObject, type RequestInfo } from '@umbra/kube';
import { ABSENT } from '@umbra/store';
import type { InjectOptions } from 'fastify';
import pino from 'pino';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { Strategy, ReadSource } from './strategy.js';
import { recordKeyOf, type ObjectRecord } from './record.js';
import { registerApi } from './routes.js';
import { createServer } from './server.js';
import { ALICE, manifest, startRig } from './testing/rig.js';

const MERGE = 'application/merge-patch+json';
const APPLY = 'application/apply-patch+yaml';
const CLAIMS = '/api/v1/namespaces/default/persistentvolumeclaims';
const claim = manifest('v1/PersistentVolumeClaim', 'a', {
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
});

/** The API in process, behind a gate that refuses the verbs in `denied`. */
async function serve(strategies: Record<string, Strategy> = {}, denied: string[] = []) {
  const rig = await startRig(strategies);
  const asked: (RequestInfo & { cluster?: string })[] = [];
  const rights = new AbortController();
  const app = createServer({ tls: { key: '', cert: '', ca: [] }, log: pino({ enabled: false }) });
  registerApi(app, {
    ...rig,
    version: '1.2.3',
    gate: async (_request, _reply, info, cluster) => {
      asked.push({ ...info, cluster });
      const authorize = (verb) => {
        if (denied.includes(verb)) throw forbidden(`may not ${verb}`);
      };
      authorize(info.verb);
      return { user: ALICE, signal: rights.signal, authorize };
    },
  });
  onTestFinished(() => app.close());
  const call = async (method: InjectOptions['method'], url: string, body?: JsonObject, type = 'application/json') => {
    const reply = await app.inject({
      method,
      url,
      payload: JSON.stringify(body),
      headers: body && { 'content-type': type },
    });
    return { code: reply.statusCode, body: reply.json(), warning: reply.headers.warning };
  };
  const authored = (object: KubeObject) => rig.cache.get<ObjectRecord>(recordKeyOf(object))?.value.object;
  return { ...rig, app, asked, rights, call, authored };
}

describe('the gate', () => {
  it('is asked about everything but the version', async () => {
    const { call } = await serve({}, ['get', 'list']);
    expect((await call('GET', '/version')).body.gitVersion).toBe('v1.34.0+umbra.1.2.3');
    for (const path of ['/api', '/apis/apps/v1', '/openapi/v3', '/api/v1/nonesuch', '/clusters/c1/shadow/api']) {
      expect((await call('GET', path)).code, path).toBe(403);
    }
  });

  it('is asked again when an apply would create', async () => {
    const { call, objects } = await serve({}, ['create']);
    expect((await call('PATCH', `${CLAIMS}/a?fieldManager=m`, claim, APPLY)).code).toBe(403);
    await objects.create(claim, ALICE);
    expect((await call('PATCH', `${CLAIMS}/a?fieldManager=m`, claim, APPLY)).code).toBe(200);
  });

  it("is told the real group of a path in Clusternet's spelling", async () => {
    const { call, asked } = await serve();
    expect((await call('GET', '/apis/shadow/v1alpha1/namespaces/default/deployments')).body.kind).toBe(
      'DeploymentList',
    );
    expect(asked).toMatchObject([{ group: 'apps', version: 'v1', resource: 'deployments', namespace: 'default' }]);
  });

  it('is not talked round by a namespace in the path of a cluster-scoped kind', async () => {
    const { call } = await serve();
    for (const path of [
      '/api/v1/namespaces/mine/namespaces/default',
      '/api/v1/namespaces/mine/namespaces',
      '/api/v1/namespaces/mine/nodes',
    ]) {
      expect((await call('GET', path)).code, path).toBe(404);
    }
  });

  it('ends a watch when its signal aborts', async () => {
    const { app, rights } = await serve();
    const reply = await app.inject({ url: '/api/v1/namespaces?watch=1', payloadAsStream: true });
    const lines: string[] = [];
    for await (const line of reply.stream()) {
      lines.push(String(line));
      rights.abort();
    }
    expect(lines).toEqual([expect.stringContaining('"ADDED"')]);
  });
});

describe('a claim that clusters have bound', () => {
  async function bound() {
    const api = await serve({ PersistentVolumeClaim: { reflects: (path) => path.join('.') === 'spec.volumeName' } });
    const { body: created } = await api.call('POST', CLAIMS, claim);
    const observed = { status: { phase: 'Bound' }, reflected: [{ path: ['spec', 'volumeName'], value: 'pv-1' }] };
    await api.objects.observe(recordKeyOf(created), created.metadata.uid, () => observed);
    return { ...api, created, read: (await api.call('GET', `${CLAIMS}/a`)).body };
  }

  it('authors nothing when it is read and put back', async () => {
    const { call, read, authored } = await bound();
    expect(read).toMatchObject({ spec: { volumeName: 'pv-1', volumeMode: 'Filesystem' }, status: { phase: 'Bound' } });
    expect(await call('PUT', `${CLAIMS}/a`, read)).toEqual({ code: 200, body: read, warning: undefined });
    expect(authored(read)?.spec).toEqual(claim.spec);
  });

  it('warns of a reflected field that an update tries to add, and stores a default that a patch names', async () => {
    const { call, read, authored } = await bound();
    const { warning } = await call(
      'PATCH',
      `${CLAIMS}/a`,
      { spec: { volumeName: 'pv-2', volumeMode: 'Filesystem' } },
      MERGE,
    );
    expect(String(warning)).toContain('spec.volumeName was not stored');
    expect(authored(read)?.spec).toEqual({ ...(claim.spec as JsonObject), volumeMode: 'Filesystem' });
  });

  it("takes a version from before its status changed, but not from before an author's write", async () => {
    const { call, created } = await bound();
    const labelled = (value: string) => withValueAt(created, ['metadata', 'labels'], { a: value });
    expect((await call('PUT', `${CLAIMS}/a`, labelled('1'))).body.status).toEqual({ phase: 'Bound' });
    expect((await call('PUT', `${CLAIMS}/a`, labelled('2'))).code).toBe(409);
  });

  it('has a status that cannot be written', async () => {
    const { call } = await bound();
    expect((await call('PATCH', `${CLAIMS}/a/status`, { status: { phase: 'Lost' } }, MERGE)).code).toBe(405);
  });
});

it('writes the status alone, where a kind allows it', async () => {
  const { call } = await serve({ PersistentVolumeClaim: { statusWriters: ['status'] } });
  await call('POST', CLAIMS, claim);
  const { body } = await call(
    'PATCH',
    `${CLAIMS}/a/status`,
    { spec: { volumeName: 'a' }, status: { phase: 'Lost' } },
    MERGE,
  );
  expect([body.status.phase, body.spec.volumeName, body.metadata.generation]).toEqual(['Lost', undefined, 1]);
});

it('lists another source after the stored objects, page by page, and refuses to write to it', async () => {
  const extra: ReadSource<KubeObject> = {
    collection: 'reports',
    find: (_namespace, name) => api.cache.get(`reports/${name}`),
    show: ({ value }) => value,
    alias: () => 'bare',
  };
  const api = await serve({
    PersistentVolumeClaim: { sources: ({ cluster }, stored) => (cluster ? [extra] : [stored, extra]) },
  });
  await api.call('POST', CLAIMS, claim);
  await api.cache.put('reports/a~c1', { ...claim, metadata: { name: 'a~c1', namespace: 'default' } }, ABSENT);
  const names = async (url: string) =>
    (await api.call('GET', url)).body.items.map(({ metadata }: KubeObject) => metadata.name);

  const { body: page } = await api.call('GET', `${CLAIMS}?limit=1`);
  expect(await names(CLAIMS)).toEqual(['a', 'a~c1']);
  expect(await names(`${CLAIMS}?limit=1&continue=${page.metadata.continue}`)).toEqual(['a~c1']);
  expect(await names(`${CLAIMS}?fieldSelector=metadata.name=bare`)).toEqual(['a~c1']);
  expect(await names(`/clusters/c1/shadow${CLAIMS}`)).toEqual(['a~c1']);
  expect((await api.call('DELETE', `${CLAIMS}/a~c1`)).code).toBe(405);
  expect((await api.call('PATCH', `${CLAIMS}/a~c1`, {}, MERGE)).code).toBe(405);
  expect((await api.call('DELETE', `/clusters/c1/shadow${CLAIMS}/a`)).code).toBe(405);
});

it('converts an autoscaler between versions, and refuses a change that would lose part of it', async () => {
  const { call } = await serve();
  const at = (version: string) => `/apis/autoscaling/${version}/namespaces/default/horizontalpodautoscalers`;
  const spec = {
    scaleTargetRef: { kind: 'Deployment', name: 'a' },
    maxReplicas: 3,
    targetCPUUtilizationPercentage: 50,
  };
  await call('POST', at('v1'), { metadata: { name: 'a' }, spec });
  const { body } = await call(
    'PATCH',
    `${at('v2')}/a`,
    { spec: { behavior: { scaleDown: { selectPolicy: 'Min' } } } },
    MERGE,
  );
  expect(body.spec.metrics[0].resource.target.averageUtilization).toBe(50);
  expect((await call('GET', `${at('v1')}/a`)).body.spec).toEqual({ ...spec, minReplicas: 1 });
  expect((await call('PATCH', `${at('v1')}/a`, { spec: { maxReplicas: 4 } }, MERGE)).body.message).toContain(
    'change it as autoscaling/v2',
  );
});
