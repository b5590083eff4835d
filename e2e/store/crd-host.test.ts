import { join } from 'node:path';
import { ABSENT, listAll, openStore, StoreUnavailable } from '@umbra/store';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { startCluster, startRelay, until, writeKubeconfig, type Cluster } from '../harness/index.js';
import { checkAgainstModel } from './model.js';
import { open, record, replicasOf } from './rig.js';

const RECORDS = { apiVersion: 'store.umbra.dev/v1', kind: 'StoreRecord' };

let host: Cluster;
beforeAll(async () => void (host = await startCluster({ controllers: false, auditLog: true })));
afterAll(() => host?.stop());

const urlOf = (namespace: string): string => `crd:${host.kubeconfig}?namespace=${namespace}`;
const admin = (): object => ({
  'client-certificate': join(host.folder, 'admin.crt'),
  'client-key': join(host.folder, 'admin.key'),
});

it('needs rights only to create its definition and to its own records', async () => {
  const kubectl = async (line: string): Promise<string> => (await host.kubectl(line.split(' '))).stdout.trim();
  await kubectl('create namespace narrow');
  await kubectl('create serviceaccount hub -n narrow');
  const user = { token: await kubectl('create token hub -n narrow') };
  const url = `crd:${writeKubeconfig(join(host.folder, 'narrow'), { ...host, user, namespace: 'narrow' })}`;
  await expect(openStore(url)).rejects.toThrow(/cannot create resource "customresourcedefinitions".*grant the hub/);

  await kubectl('create clusterrole define --verb create --resource customresourcedefinitions');
  await kubectl('create clusterrolebinding define --clusterrole define --serviceaccount narrow:hub');
  const verbs = ['get', 'list', 'watch', 'create', 'update', 'deletecollection'];
  const rules = [{ apiGroups: ['store.umbra.dev'], resources: ['storerecords'], verbs }];
  await host.client.create({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'Role',
    metadata: { name: 'store', namespace: 'narrow' },
    rules,
  });
  await kubectl('create rolebinding store -n narrow --role store --serviceaccount narrow:hub');

  const [writer, reader] = await until('the rights to take effect', () => replicasOf(url));
  const seen = record(reader, await reader.revision());
  await seen.reaches(await writer.put('a', 'value', ABSENT));
  expect(seen.changes).toHaveLength(1);
});

it('makes a few writes to the host for a burst of a thousand', async () => {
  const store = await open(urlOf('burst'));
  await Promise.all(Array.from({ length: 1000 }, (_, index) => store.put(`key${index}`, 'value', ABSENT)));
  const writes = host
    .auditEvents()
    .filter(({ verb, objectRef }) => objectRef?.namespace === 'burst' && /create|update/.test(verb));
  expect(writes.length).toBeLessThan(10);
  expect((await listAll(store)).entries).toHaveLength(1000);
});

it('loses and repeats nothing when the API server restarts under load', async () => {
  const replicas = await replicasOf(urlOf('restart'));
  const progress = async (): Promise<void> => {
    const from = await until('the host', () => replicas[0].revision());
    await until('more commits', async () => (await replicas[0].revision()) > from + 20);
  };
  const fault = async (): Promise<void> => {
    await progress();
    await host.apiServer.kill();
    await expect(replicas[0].put('down', '', ABSENT)).rejects.toThrow(StoreUnavailable);
    await host.apiServer.restart();
    await progress();
  };
  expect((await checkAgainstModel(replicas, { seed: 3, steps: 10, fault })).outages).toBeGreaterThan(0);
});

it("gives a replica every change that it missed, though the host's watch history is gone", async () => {
  const relay = await startRelay(host.server);
  onTestFinished(() => relay.stop());
  const writer = await open(urlOf('expired'));
  const kubeconfig = writeKubeconfig(join(host.folder, 'relayed'), {
    ...host,
    server: relay.url,
    user: admin(),
    namespace: 'expired',
  });
  const reader = await open(`crd:${kubeconfig}`);
  const seen = record(reader, await reader.revision());
  const revisions = [await writer.put('a', 'first', ABSENT)];
  await seen.reaches(revisions[0]!);
  const { resourceVersion } = await host.client.list({ ...RECORDS, namespace: 'expired' });

  relay.cut();
  for (let edit = 0; edit < 40; edit++) revisions.push(await writer.put('a', `edit ${edit}`, revisions.at(-1)!));
  revisions.push(await writer.delete('a', revisions.at(-1)!));
  await host.apiServer.restart();
  const path = `/apis/${RECORDS.apiVersion}/storerecords`;
  expect(await host.client.request({ path, query: { watch: true, resourceVersion } })).toMatchObject({
    object: { code: 410 },
  });

  relay.mend();
  await seen.reaches(revisions.at(-1)!);
  expect(seen.changes.map(({ revision }) => revision)).toEqual(revisions);
});

it('gives up on a host that does not answer, and recovers with it', async () => {
  const store = await open(urlOf('paused'));
  host.apiServer.pause();
  await expect(store.put('a', 'value', ABSENT).finally(() => host.apiServer.resume())).rejects.toThrow(
    StoreUnavailable,
  );
  expect(await store.put('b', 'value', ABSENT)).toBeGreaterThan(1);
});

it('refuses records that are from a newer release, or not all there', async () => {
  const store = await open(urlOf('refused'));
  await store.put('a', 'value', ABSENT);
  const head = { ...RECORDS, namespace: 'refused', name: 'head' };
  await host.client.patch(head, { spec: { format: 2 } });
  await expect(openStore(urlOf('refused'))).rejects.toThrow('run the newer release');
  await host.client.delete(head);
  await expect(openStore(urlOf('refused'))).rejects.toThrow('are missing: restore a backup');
});
