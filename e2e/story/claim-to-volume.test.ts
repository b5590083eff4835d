import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunPods,
  claim,
  CLAIM_SPEC,
  deployment,
  find,
  grant,
  inClusters,
  logIn,
  namespace,
  provisionVolumes,
  reaches,
  startFleet,
  subscription,
  until,
  workload,
} from '../harness/index.js';
import { ALL_STORES } from '../operations/stores.js';

const mount = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
const data = claim('shop/data');
const web = deployment('shop/web', {
  replicas: 2,
  pod: mount,
  container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
});
const shop = subscription('shop/shop', [namespace('shop'), data, web], {
  subscribers: [{ clusterAffinity: { matchLabels: { env: 'dev' } } }],
});

describe.runIf(canRunPods()).each(Object.keys(ALL_STORES))('a claim shows its volume, on %s', (storeName) => {
  let store, fleet, hub, c1, c2;
  const hubSays = async (...args) => (await hub.kubectl(['-n', 'shop', ...args])).stdout;
  const volumeIn = async (cluster) => (await cluster.client.get(data)).spec.volumeName;

  beforeAll(async () => {
    store = await ALL_STORES[storeName]();
    fleet = await startFleet({
      clusters: { c1: { env: 'dev' }, c2: { env: 'prod' } },
      nodes: true,
      auditLog: true,
      store: store.url,
    });
    ({
      hub,
      clusters: [c1, c2],
    } = fleet);
    await Promise.all(fleet.clusters.map(provisionVolumes));
  });
  afterAll(async () => {
    await fleet?.stop();
    await store?.stop();
  });

  it('shows joined clusters with their version, nodes and last contact', async () => {
    await expect
      .poll(() => hubSays('get', 'clusters'))
      .toMatch(/^NAME +STATUS +VERSION +NODES +LAST CONTACT +AGE\nc1 +Ready +v1\.\S+ +1\/1 +\d+s +\S+\nc2 +Ready /);
    expect(await hubSays('get', 'csr')).toMatch(/umbra.dev\/agent +system:bootstrap:\S+ +c1 +Approved,Issued/);
  });

  it('keeps a claim Pending until a cluster has it, and sends objects only to the selected clusters', async () => {
    await hub.umbra(['apply', '-f', '-'], {
      input: [namespace('shop'), data, web].map((object) => JSON.stringify(object)).join('\n'),
    });
    expect((await hub.client.get(data)).status.phase).toBe('Pending');
    await hub.umbra(['apply', '-f', '-'], { input: JSON.stringify(shop) });
    await hubSays('rollout', 'status', 'deploy/web', '--timeout=90s');
    expect((await c1.client.get(web)).status.availableReplicas).toBe(2);
    expect(await find(c2, namespace('shop'))).toBeUndefined();
  });

  it('shows the volume and the binding annotations on the claim while it is in one cluster', async () => {
    await hubSays('wait', 'pvc/data', '--for=jsonpath={.status.phase}=Bound');
    const bound = await hub.client.get(data);
    expect(bound.spec.volumeName).toBe(await volumeIn(c1));
    expect(bound.metadata.annotations['pv.kubernetes.io/bind-completed']).toBe('yes');
    await hub.client.update(bound);
  });

  it('follows a label change, and the second cluster binds a volume of its own', async () => {
    await hubSays('label', 'cluster', 'c2', 'env=dev', '--overwrite');
    await expect.poll(() => hubSays('get', 'deploy')).toMatch(/web +4\/4 +4 +4 +2\/2/);
    const [one, two] = [await volumeIn(c1), await volumeIn(c2)];
    expect(two).not.toBe(one);
    await expect
      .poll(async () => (await hub.umbra(['get', 'pv'])).stdout)
      .toMatch(new RegExp(`(?=.*${one}~c1 [^\n]*Bound +shop/data +standard +c1)(?=.*${two}~c2 [^\n]* c2)`, 's'));
    expect(await hubSays('get', 'pv', two, '-o=jsonpath={.metadata.labels.umbra\\.dev/cluster}')).toBe('c2');
    await expect.poll(async () => (await hub.client.get(data)).spec.volumeName).toBeUndefined();
    expect((await hub.client.bound(data)).items.map(({ metadata }) => metadata.name).sort()).toEqual(
      [`${one}~c1`, `${two}~c2`].sort(),
    );
  });

  it('waits in rollout status for an offline cluster, whose copies can still be read', async () => {
    await c2.agent.kill();
    await hubSays('set', 'env', 'deploy/web', 'RELEASE=2');
    await until('c1 to be done', async () => (await hubSays('get', 'deploy')).includes(' 1/2 '));
    expect(
      (await hub.kubectl(['-n', 'shop', 'rollout', 'status', 'deploy/web', '--timeout=1s'], { check: false })).code,
    ).toBe(1);
    await expect.poll(() => hubSays('get', 'cluster', 'c2')).toMatch(/Offline/);

    const { items } = await hub.client.reports(data);
    expect(
      items.map(({ metadata, spec }) => [
        metadata.labels['umbra.dev/cluster'],
        spec.volumeName,
        'umbra.dev/stale-since' in metadata.annotations,
      ]),
    ).toEqual([
      ['c1', await volumeIn(c1), false],
      ['c2', await volumeIn(c2), true],
    ]);
    const offline = await hub.kubectl([
      '--server',
      `${hub.url}/clusters/c2/shadow`,
      '-n',
      'shop',
      'get',
      'pvc,pv',
      '-o',
      'name',
    ]);
    expect(offline.stdout).toBe(`persistentvolumeclaim/data\npersistentvolume/${await volumeIn(c2)}\n`);
    expect(offline.stderr).toMatch(/c2 has been offline since/);

    await c2.agent.restart();
    await hubSays('rollout', 'status', 'deploy/web', '--timeout=90s');
    for (const cluster of [c1, c2])
      expect((await cluster.client.get(web)).status).toMatchObject({
        observedGeneration: 2,
        replicas: 2,
        updatedReplicas: 2,
        availableReplicas: 2,
      });
  });

  it("shows a tenant only their own cluster's volume and logs", async () => {
    await applyAll(
      hub,
      grant('alice', 'alice', {
        role: 'view',
        namespaces: ['shop'],
        proxy: true,
        clusterSelector: { matchLabels: { 'clusters.clusternet.io/cluster-name': 'c1' } },
      }),
    );
    const alice = await logIn(hub, 'alice');
    expect((await alice.kubectl(['get', 'pv', '-o', 'name'])).stdout).toBe(
      `persistentvolume/${await volumeIn(c1)}~c1\n`,
    );
    const logs = (cluster, ns = 'shop') =>
      alice.kubectl(['--server', `${hub.url}/clusters/${cluster}/proxy`, '-n', ns, 'logs', 'deploy/web'], {
        check: false,
      });
    await expect.poll(async () => (await logs('c1')).stdout).toBe('ready\n');
    await expect
      .poll(() => c1.auditEvents().find(({ objectRef }) => objectRef?.subresource === 'log')?.impersonatedUser.username)
      .toBe('umbra:alice');

    for (const path of [
      `/api/v1/persistentvolumes/${await volumeIn(c2)}~c2`,
      '/clusters/c2/proxy/api/v1/namespaces/shop/pods',
      '/clusters/c2/shadow/api/v1/persistentvolumes',
      '/clusters/c1/proxy/api/v1/namespaces/default/pods',
      '/api/v1/namespaces/default/configmaps',
    ]) {
      await expect(alice.client.request({ method: 'GET', path }), path).rejects.toMatchObject({ code: 403 });
    }
  });

  it("reports a StatefulSet's claims and their volumes", async () => {
    const db = workload('StatefulSet', 'shop/db', {
      replicas: 2,
      spec: {
        podManagementPolicy: 'Parallel',
        volumeClaimTemplates: [{ metadata: { name: 'disk' }, spec: CLAIM_SPEC }],
      },
    });
    await applyAll(hub, db, subscription('shop/db', [db], inClusters('c1')));
    await hubSays('rollout', 'status', 'statefulset/db', '--timeout=90s');
    await expect
      .poll(async () =>
        (await hub.client.bound(db)).items
          .map(({ kind, metadata, spec }) => `${kind} ${spec.claimRef?.name ?? metadata.name}`)
          .sort(),
      )
      .toEqual([
        'PersistentVolume disk-db-0',
        'PersistentVolume disk-db-1',
        'PersistentVolumeClaim disk-db-0~c1',
        'PersistentVolumeClaim disk-db-1~c1',
      ]);
    const { uid } = (await hub.client.get(db)).metadata;
    expect(await hubSays('get', 'pvc', '-l', `umbra.dev/bound-to=${uid}`, '-o', 'name')).toBe(
      'persistentvolumeclaim/disk-db-0~c1\npersistentvolumeclaim/disk-db-1~c1\n',
    );
  });

  it('loses, deletes and rewrites nothing when the hub and an agent are killed', async () => {
    await reaches(hub, shop, 'Ready');
    const writes = () =>
      c1
        .auditEvents()
        .filter(
          ({ verb, objectRef, userAgent = '' }) =>
            ['patch', 'delete'].includes(verb) && objectRef.namespace === 'shop' && !userAgent.startsWith('kube'),
        ).length;
    const [before, stored] = [writes(), await hub.client.get(web)];
    expect(before).toBeGreaterThan(0);
    await c1.agent.kill();
    await hub.restart();
    await c1.agent.restart();
    expect((await hub.client.get(web)).spec).toEqual(stored.spec);
    // Orders are carried out in turn, so once this one is, those before it have been too.
    const marker = deployment('default/marker', { replicas: 0 });
    await applyAll(hub, marker, subscription('default/marker', [marker], inClusters('c1')));
    await until('the marker', () => find(c1, marker));
    expect(writes()).toBe(before);
  });

  it('removes the Deployment and leaves the claim when the Subscription is deleted', async () => {
    await hubSays('delete', 'subscription', 'shop', '--timeout=60s');
    for (const cluster of [c1, c2]) {
      expect(await find(cluster, web)).toBeUndefined();
      expect((await cluster.client.get(data)).metadata.deletionTimestamp).toBeUndefined();
    }
    await expect.poll(async () => (await hub.client.bound(data)).items).toEqual([]);
    await expect.poll(() => hubSays('get', 'deliveries', '-o', 'name')).toBe('delivery.umbra.dev/db.c1\n');
  });
});
