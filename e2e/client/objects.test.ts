import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { Client, ConfigError, ConnectionError, type WatchEvent } from '@umbra/client';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { freePort, startCluster, startRelay, until, writeKubeconfig, type Cluster } from '../harness/index.js';

const CONFIG_MAPS = { apiVersion: 'v1', kind: 'ConfigMap' };
const configMap = (name: string, labels: Record<string, string> = {}) => ({
  ...CONFIG_MAPS,
  metadata: { name, labels },
  data: { a: '1' },
});

let cluster: Cluster;
let client: Client;
beforeAll(async () => {
  cluster = await startCluster({ controllers: false });
  client = cluster.client;
});
afterAll(() => cluster?.stop());

const pem = (name: string): string => readFileSync(join(cluster.folder, name), 'utf8');
const admin = () => ({ ca: pem('ca.crt'), cert: pem('admin.crt'), key: pem('admin.key') });

function closing(other: Client): Client {
  onTestFinished(() => other.close());
  return other;
}

async function tokenFor(name: string): Promise<string> {
  await client.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } });
  return (await cluster.kubectl(['create', 'token', name])).stdout.trim();
}

describe('objects', () => {
  it('are created, updated, patched and deleted under preconditions', async () => {
    const created = await client.create(configMap('life'));
    await client.update({ ...created, data: { a: '2' } });
    await expect(client.update(created)).rejects.toMatchObject({ code: 409, reason: 'Conflict' });
    await client.patch(created, { data: { b: '3' } });
    await client.patch(created, [{ op: 'add', path: '/data/c', value: '4' }], { type: 'json' });
    await client.patch(created, { data: { a: null } }, { type: 'strategic' });
    await client.delete(created, { dryRun: true });
    await expect(client.delete(created, { uid: 'another' })).rejects.toMatchObject({ code: 409 });
    expect((await client.get({ ...CONFIG_MAPS, name: 'life' })).data).toEqual({ b: '3', c: '4' });
    await client.delete(created, { uid: created.metadata.uid });
    await expect(client.get(created)).rejects.toMatchObject({ code: 404, reason: 'NotFound' });
  });

  it('are applied with field ownership, validation and dry runs', async () => {
    await client.apply(configMap('owned'), { fieldManager: 'first' });
    const rival = { ...configMap('owned'), data: { a: '2' } };
    await expect(client.apply(rival, { fieldManager: 'second' })).rejects.toMatchObject({ code: 409 });
    expect((await client.apply(rival, { fieldManager: 'second', force: true, dryRun: true })).data).toEqual({ a: '2' });
    expect((await client.get(rival)).data).toEqual({ a: '1' });
    await expect(client.create({ ...configMap('typo'), dta: {} }, { fieldValidation: 'Strict' })).rejects.toThrow(
      'dta',
    );
  });

  it('are listed in pages, each with its type', async () => {
    for (const name of ['p1', 'p2', 'p3']) await client.create(configMap(name, { test: 'pages' }));
    const options = { labelSelector: 'test=pages', limit: 2 };
    const sizes: number[] = [];
    for await (const page of client.pages(CONFIG_MAPS, options)) sizes.push(page.items.length);
    expect(sizes).toEqual([2, 1]);
    expect((await client.list(CONFIG_MAPS, options)).items).toMatchObject([CONFIG_MAPS, CONFIG_MAPS, CONFIG_MAPS]);
    expect((await client.list({ ...CONFIG_MAPS, namespace: 'kube-public' }, options)).items).toEqual([]);
  });

  it('have status and scale subresources', async () => {
    await cluster.kubectl(['create', 'deployment', 'web', '--image', 'web']);
    const ref = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
    await client.scale(ref, 3);
    await client.updateStatus({ ...(await client.get(ref)), status: { replicas: 2 } });
    expect(await client.getScale(ref)).toMatchObject({ spec: { replicas: 3 }, status: { replicas: 2 } });
  });

  it('can be of a kind that was defined after the client first asked', async () => {
    const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'a:b', namespace: 'ignored' } };
    await expect(client.get(widget)).rejects.toMatchObject({ code: 404, reason: 'UnknownKind' });
    const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
    await client.create({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'widgets.example.com' },
      spec: { group: 'example.com', scope: 'Cluster', names: { kind: 'Widget', plural: 'widgets' }, versions },
    });
    expect(await until('the kind', () => client.resourceOf(widget))).toEqual({ plural: 'widgets', namespaced: false });
    await expect(client.get(widget)).rejects.toMatchObject({ reason: 'NotFound', details: { name: 'a:b' } });
  });

  it.each(['', '..', 'a/b'])('cannot be named %j, which would address others', async (name) => {
    await expect(client.delete({ ...CONFIG_MAPS, name })).rejects.toThrow('is not a valid name');
  });
});

describe('a watch', () => {
  const summary = (event: WatchEvent): string =>
    'object' in event ? `${event.type} ${event.object.metadata.name}` : event.type;

  it('resumes after a cut, lists again when its version has expired, and ends on abort', async () => {
    const relay = await startRelay(cluster.server);
    onTestFinished(() => relay.stop());
    const stopping = new AbortController();
    const onError = vi.fn();
    const watcher = closing(Client.fromServer({ server: relay.url, ...admin() }));
    const watch = watcher.watch(CONFIG_MAPS, {
      labelSelector: 'test=watch',
      limit: 1,
      signal: stopping.signal,
      onError,
    });
    const next = async (count: number): Promise<string[]> =>
      count === 0 ? [] : [summary((await watch.next()).value), ...(await next(count - 1))];
    const create = (name: string) => client.create(configMap(name, { test: 'watch' }));

    const [first, second] = [await create('w1'), await create('w2')];
    expect(await next(4)).toEqual(['RESYNC', 'ADDED w1', 'ADDED w2', 'SYNCED']);
    await client.patch(first, { data: { a: '2' } });
    expect(await next(1)).toEqual(['MODIFIED w1']);

    relay.cut();
    await client.delete(second);
    const afterCut = next(1);
    await until('the failure to be reported', () => onError.mock.calls.length > 0);
    relay.mend();
    expect(await afterCut).toEqual(['DELETED w2']);
    expect(onError).toHaveBeenCalledWith(expect.any(ConnectionError));

    relay.cut();
    await create('w3');
    await cluster.apiServer.restart();
    relay.mend();
    expect(await next(4)).toEqual(['RESYNC', 'ADDED w1', 'ADDED w3', 'SYNCED']);

    const last = watch.next();
    stopping.abort();
    expect((await last).done).toBe(true);
  });

  it('throws when it is forbidden, or the kind is unknown', async () => {
    const nobody = closing(
      Client.fromServer({ server: cluster.server, ca: pem('ca.crt'), token: await tokenFor('nobody') }),
    );
    const watch = nobody.watch(CONFIG_MAPS);
    await watch.next();
    await expect(watch.next()).rejects.toMatchObject({ code: 403 });
    await expect(client.watch({ apiVersion: 'v1', kind: 'Missing' }).next()).rejects.toMatchObject({ code: 404 });
  });
});

describe('credentials', () => {
  async function whoIs(other: Client): Promise<string> {
    const review = await closing(other).create({
      apiVersion: 'authentication.k8s.io/v1',
      kind: 'SelfSubjectReview',
      metadata: {},
    });
    return (review.status as any).userInfo.username;
  }
  const kubeconfigFor = (name: string, user: object): string =>
    writeKubeconfig(join(cluster.folder, `${name}.kubeconfig`), { ...cluster, user });

  it('come from a plugin, which is asked again when the server refuses what it gave', async () => {
    const file = join(cluster.folder, 'credential.json');
    const give = (token: string): void =>
      writeFileSync(file, JSON.stringify({ kind: 'ExecCredential', status: { token } }));
    const other = Client.fromKubeconfig({ path: kubeconfigFor('plugin', { exec: { command: 'cat', args: [file] } }) });
    give('expired');
    await expect(other.request({ path: '/api' })).rejects.toMatchObject({ code: 401 });
    give(await tokenFor('plugged'));
    expect(await whoIs(other)).toBe('system:serviceaccount:default:plugged');
  });

  it('come from a token file beside the kubeconfig', async () => {
    writeFileSync(join(cluster.folder, 'token'), `${await tokenFor('filed')}\n`);
    const path = kubeconfigFor('file', { tokenFile: 'token' });
    expect(await whoIs(Client.fromKubeconfig({ path }))).toBe('system:serviceaccount:default:filed');
  });

  it('can impersonate a user and groups', async () => {
    const user = {
      'client-certificate': 'admin.crt',
      'client-key': 'admin.key',
      as: 'alice',
      'as-groups': ['a', 'system:masters'],
    };
    const other = Client.fromKubeconfig({ path: kubeconfigFor('as', user) });
    expect((await other.list({ apiVersion: 'v1', kind: 'Namespace' })).items).not.toEqual([]);
    expect(await whoIs(other)).toBe('alice');
  });

  it('come from the first of several files in KUBECONFIG that defines them', async () => {
    const files = [
      join(cluster.folder, 'absent'),
      kubeconfigFor('first', { token: await tokenFor('first') }),
      cluster.kubeconfig,
    ];
    vi.stubEnv('KUBECONFIG', files.join(delimiter));
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await whoIs(Client.fromKubeconfig())).toBe('system:serviceaccount:default:first');
  });

  it('fail by name for a missing file, an unknown context, a closed port and a wrong authority', async () => {
    expect(() => Client.fromKubeconfig({ path: join(cluster.folder, 'absent') })).toThrow(ConfigError);
    expect(() => Client.fromKubeconfig({ path: cluster.kubeconfig, context: 'prod' })).toThrow(
      'no context "prod"; it has: test',
    );
    const closed = closing(Client.fromServer({ server: `https://127.0.0.1:${await freePort()}` }));
    await expect(closed.list(CONFIG_MAPS)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
    await expect(closing(Client.fromServer({ server: cluster.server })).list(CONFIG_MAPS)).rejects.toThrow(
      'certificate',
    );
  });
});
