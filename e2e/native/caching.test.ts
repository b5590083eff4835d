import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { clusterProfileDefinition } from '@umbra/api';
import { parseYaml, withValueAt } from '@umbra/kube';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import {
  applyAll,
  canRunPods,
  claim,
  CLAIM_SPEC,
  configMap,
  deployment,
  find,
  grant,
  inClusters,
  logIn,
  manifest,
  namespace,
  podTemplate,
  provisionVolumes,
  reaches,
  startFleet,
  subscription,
  until,
  workload,
  writeKubeconfig,
} from '../harness/index.js';
import { eventsOf, get, merge, post, respond, send, take } from '../shadow-api/wire.js';
import { startInformer } from './informer.js';

const NATIVE = 'umbra-hub.native';
const VOLUMES = '/api/v1/persistentvolumes';

describe.runIf(canRunPods())('programs that run against the hub', () => {
  let fleet, hub, c1, c2, contexts;
  const kubectl = async (command) => (await hub.kubectl(command.split(' '))).stdout;
  const native = async (command) => kubectl(`--kubeconfig ${contexts} --context ${NATIVE} ${command}`);
  const informer = async (path) => {
    const cache = await startInformer<any>(contexts, NATIVE, path);
    onTestFinished(() => cache.stop());
    return cache;
  };
  const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();

  beforeAll(async () => {
    fleet = await startFleet({ clusters: { c1: { env: 'dev' }, c2: { env: 'prod' } }, nodes: true });
    ({
      hub,
      clusters: [c1, c2],
    } = fleet);
    await Promise.all(fleet.clusters.map(provisionVolumes));
    contexts = join(hub.dataDir, 'contexts.yaml');
    await hub.umbra(['kubeconfig', '--file', contexts]);
  });
  afterAll(() => fleet?.stop());

  describe('under /native', () => {
    it("find a claim's volume from their caches alone", async () => {
      const [claims, volumes] = [await informer('/api/v1/persistentvolumeclaims'), await informer(VOLUMES)];
      const data = claim('default/data', { annotations: { 'umbra.dev/on-remove': 'Delete' } });
      await applyAll(hub, data, subscription('default/data', [data], inClusters('c1')));
      const volumeOfClaim = () => volumes.get(claims.get('data', 'default')?.spec.volumeName);
      const volume = await until('the volume to be in the cache', volumeOfClaim);
      const { name, uid } = volume.metadata;
      expect(volume.spec.claimRef.uid).toBe(claims.get('data', 'default').metadata.uid);
      expect((await c1.client.get(manifest('v1', 'PersistentVolume', name))).metadata.uid).toBe(uid);
      expect(await native('get pv -o name')).toBe(`persistentvolume/${name}\n`);
      expect(await kubectl('get pv -o name')).toBe(`persistentvolume/${name}~c1\n`);
      await expect(native(`label pv ${name} a=b`)).rejects.toThrow('read-only');

      await hub.client.delete(data);
      await expect.poll(() => volumes.list()).toEqual([]);
    });

    it('see a name come and go as it stops and starts being unique, in lists and watches alike', async () => {
      const spec = { accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' }, hostPath: { path: '/nonexistent' } };
      const disk = manifest('v1', 'PersistentVolume', 'disk', { spec });
      const pinned = manifest('v1', 'PersistentVolumeClaim', 'default/pinned', {
        spec: { ...CLAIM_SPEC, storageClassName: '', volumeName: 'disk' },
      });
      for (const cluster of fleet.clusters) await applyAll(cluster, disk);
      await applyAll(
        hub,
        grant('dev', 'dev', {
          role: 'view',
          namespaces: ['default'],
          clusterSelector: { matchLabels: { env: 'dev' } },
        }),
      );
      const dev = await logIn(hub, 'dev');
      const volumes = await informer(VOLUMES);
      const list = async (query = '', { client } = hub) => (await send(client, get(`/native${VOLUMES}${query}`))).body;
      const seen = [];
      const expectNames = async (...expected) => {
        await expect.poll(() => names(volumes.list())).toEqual(expected);
        const { items, metadata } = await list();
        expect(names(items)).toEqual(expected);
        seen.push({ at: metadata.resourceVersion, expected });
      };

      await applyAll(hub, pinned, subscription('default/pinned', [pinned], inClusters('c1')));
      await expectNames('disk');
      await applyAll(hub, subscription('default/pinned', [pinned]));
      await expectNames('disk~c1', 'disk~c2');
      await expect(native('get pv disk')).rejects.toThrow('name one of: disk~c1, disk~c2');
      expect(names((await list('', dev)).items), 'unique among what the caller sees').toEqual(['disk']);
      await applyAll(hub, subscription('default/pinned', [pinned], inClusters('c2')));
      await expectNames('disk');
      expect(volumes.get('disk').metadata.labels['umbra.dev/cluster']).toBe('c2');
      expect((await send(hub.client, post(`/native${VOLUMES}`, disk))).code).toBe(201);
      await expectNames('disk', 'disk~c2');
      await hub.client.delete(disk);
      await expectNames('disk');

      for (const { at, expected } of seen) {
        expect(names((await list(`?resourceVersion=${at}&resourceVersionMatch=Exact`)).items)).toEqual(expected);
        const cache = new Set(expected);
        const replay = await respond(
          hub.client,
          get(`/native${VOLUMES}?watch=1&resourceVersion=${at}&timeoutSeconds=1`),
        );
        for await (const { type, object } of eventsOf(replay)) {
          expect(cache.has(object.metadata.name), `${type} ${object.metadata.name}`).toBe(type !== 'ADDED');
          cache[type === 'DELETED' ? 'delete' : 'add'](object.metadata.name);
        }
        expect([...cache]).toEqual(['disk']);
      }
    });

    it('pass the same gate as at /', async () => {
      const stranger = await logIn(hub, 'stranger');
      for (const path of ['/api/v1/secrets', '/clusters/c1/proxy/api/v1/secrets', '/umbra/peer'])
        expect((await send(stranger.client, get(`/native${path}`))).code, path).toBe(403);
      for (const path of ['/native/native/api', '/nativeapi'])
        expect((await send(hub.client, get(path))).code, path).toBe(404);
    });

    it('can use the plugin too', async () => {
      const { stdout } = await hub.umbra([
        'get',
        'nodes',
        '--all-clusters',
        '--kubeconfig',
        contexts,
        '--context',
        NATIVE,
      ]);
      expect(stdout).toMatch(/^c1 .*\nc2 /m);
    });
  });

  describe('reportPods', () => {
    const job = manifest('batch/v1', 'Job', 'shop/once', {
      spec: { template: podTemplate('once', { script: 'echo done', pod: { restartPolicy: 'Never' } }) },
    });
    const all = (spec = {}) => subscription('shop/all', [{ kind: '*' }], spec);
    const pods = async () =>
      (await kubectl('get pods -n shop -o name'))
        .replace(/pod\/(\w+)-.*(~c\d)/g, '$1$2')
        .split('\n')
        .filter(Boolean)
        .sort();
    const warningOfLogs = async (target) =>
      (await hub.kubectl(['logs', target, '-n', 'shop', '--pod-running-timeout=1s'], { check: false })).stderr;

    it('is what kubectl logs is told of when the hub lists no pods', async () => {
      await applyAll(hub, namespace('shop'), deployment('shop/web'), job);
      expect(await warningOfLogs('deploy/web')).toMatch(/^Warning: .*no Subscription sends it/);
      await applyAll(hub, all());
      await reaches(hub, all(), 'Ready');
      for (const target of ['deploy/web', 'job/once'])
        expect(await warningOfLogs(target)).toMatch(/^Warning: .*spec.reportPods: true/);
    });

    it('binds the pods of workloads that are there, and of those that come', async () => {
      await applyAll(c1, manifest('v1', 'Pod', 'shop/stray-1', podTemplate('web')));
      await applyAll(hub, all({ reportPods: true }));
      await expect.poll(pods).toEqual(['once~c1', 'once~c2', 'web~c1', 'web~c2']);
      expect(await hub.kubectl(['logs', 'deploy/web', '-n', 'shop'])).toMatchObject({
        stdout: 'ready\n',
        stderr: expect.not.stringContaining('Warning'),
      });
      await applyAll(hub, workload('StatefulSet', 'shop/db', { spec: { serviceName: 'db' } }));
      await expect.poll(pods).toContain('db~c2');
    });

    it('lets kubectl read the logs of a Job', async () => {
      expect(await kubectl('logs job/once -n shop')).toBe('done\n');
    });

    it("gives a pod its real name and its template's UID under /native", async () => {
      await reaches(hub, all(), 'Ready');
      const cache = await informer('/api/v1/namespaces/shop/pods');
      const { uid } = (await hub.client.get(workload('StatefulSet', 'shop/db'))).metadata;
      expect(cache.get('db-0~c1', 'shop').metadata.ownerReferences).toMatchObject([{ kind: 'StatefulSet', uid }]);
      const web = names(cache.list()).find((name) => name.startsWith('web-'));
      expect(web).not.toContain('~');
      expect(await native(`exec ${web} -n shop -- hostname`)).toBe(`${web}\n`);
      expect(await native(`logs ${web} -n shop`)).toBe('ready\n');
    });

    it('lasts through a restart of the hub and of an agent, and ends when it is unset', async () => {
      await Promise.all([hub.restart(), c1.agent.restart()]);
      await applyAll(hub, deployment('shop/web', { replicas: 2 }));
      await expect.poll(async () => (await pods()).filter((pod) => pod.startsWith('web'))).toHaveLength(4);
      await applyAll(hub, all());
      await expect.poll(pods).toEqual([]);
    });
  });

  describe('ClusterProfiles', () => {
    const PROFILES = '/apis/multicluster.x-k8s.io/v1alpha1/namespaces/umbra-system/clusterprofiles';
    const profiles = async ({ client } = hub) => (await send(client, get(PROFILES))).body.items as any[];
    /** The setting names a copy of the definition that SIG Multicluster publishes, which is not part of this project. */
    const published = process.env.UMBRA_E2E_CLUSTER_PROFILE_CRD;
    const definition = withValueAt(
      published ? parseYaml(readFileSync(published, 'utf8')) : clusterProfileDefinition(),
      ['metadata', 'annotations', 'api-approved.kubernetes.io'],
      'unapproved',
    ) as any;

    it('pass strict validation by a real API server, also for a cluster that has yet to join', async () => {
      await applyAll(hub, manifest('umbra.dev/v1alpha1', 'Cluster', 'future', { spec: {} }));
      await applyAll(c2, namespace('umbra-system'), definition);
      await reaches(c2, definition, 'Established');
      const listed = await profiles();
      expect(listed.map(({ status }) => status.conditions[0].status)).toEqual(['True', 'True', 'Unknown']);
      for (const {
        metadata: { name, labels },
        spec,
        status,
      } of listed) {
        const object = {
          apiVersion: 'multicluster.x-k8s.io/v1alpha1',
          kind: 'ClusterProfile',
          metadata: { name, labels },
          spec,
        };
        expect((await send(c2.client, post(`${PROFILES}?fieldValidation=Strict`, object))).code).toBe(201);
        const { body } = await send(c2.client, merge(`${PROFILES}/${name}/status?fieldValidation=Strict`, { status }));
        expect(body.status).toEqual(status);
        expect(Object.keys(status.conditions[0]).sort()).toEqual([
          'lastTransitionTime',
          'message',
          'reason',
          'status',
          'type',
        ]);
      }
    });

    it('lead to each cluster', async () => {
      const [{ status }] = await profiles();
      const { cluster } = status.accessProviders[0];
      expect(Buffer.from(cluster['certificate-authority-data'], 'base64').toString()).toBe(
        readFileSync(hub.caFile, 'utf8'),
      );
      const { token } = await logIn(hub, 'root', ['system:masters']);
      const path = writeKubeconfig(join(hub.dataDir, 'profile.yaml'), {
        server: cluster.server,
        caFile: hub.caFile,
        user: { token },
      });
      const id = await kubectl(`--kubeconfig ${path} get namespace kube-system -o jsonpath={.metadata.uid}`);
      expect(status.properties).toEqual([{ name: 'cluster.clusterset.k8s.io', value: id }]);
      expect(await kubectl('get clusterprofiles -A -l env=prod')).toMatch(
        /^.*\numbra-system +c2 +True +v1\.34\S+ +\w+\n$/,
      );
    });

    it('are read-only, and show a user only the clusters of their Grants', async () => {
      await expect(kubectl('delete clusterprofile c1 -n umbra-system')).rejects.toThrow('not allowed');
      await expect(kubectl('get clusterprofile c1 -n default')).rejects.toThrow('not found');
      await applyAll(
        hub,
        grant('prod', 'prod', {
          role: 'view',
          namespaces: ['shop'],
          clusterSelector: { matchLabels: { env: 'prod' } },
        }),
      );
      const prod = await logIn(hub, 'prod');
      expect(names(await profiles(prod))).toEqual(['c2']);
      expect((await send(prod.client, get(`${PROFILES}/c1`))).code).toBe(404);
      expect(await profiles(await logIn(hub, 'stranger'))).toEqual([]);
    });

    it('go with their Cluster, and only then take along what they own', async () => {
      const { apiVersion = 'multicluster.x-k8s.io/v1alpha1', metadata } = (await profiles()).at(-1);
      const owner = { apiVersion, kind: 'ClusterProfile', name: 'future', uid: metadata.uid };
      const [owned, orphan] = [owner, { ...owner, name: 'none' }].map((reference) =>
        configMap(`default/of-${reference.name}`, {}, { ownerReferences: [reference] }),
      );
      await applyAll(hub, owned, orphan);
      await expect.poll(() => find(hub, orphan)).toBeUndefined();
      expect(await find(hub, owned)).toBeDefined();
      const watch = await respond(hub.client, get(`${PROFILES}?watch=1&fieldSelector=metadata.name=future`));
      await kubectl('delete cluster future');
      expect((await take(eventsOf(watch), 2)).map(({ type }) => type)).toEqual(['ADDED', 'DELETED']);
      await expect.poll(() => find(hub, owned)).toBeUndefined();
    });

    it("give way to a user's own definition of the kind", async () => {
      const { warnings } = await send(
        hub.client,
        post('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition),
      );
      expect(warnings).toEqual([expect.stringContaining('does not list its own Clusters')]);
      expect(await profiles()).toEqual([]);
      await hub.client.delete(definition);
      await expect.poll(async () => names(await profiles())).toEqual(['c1', 'c2']);
    });
  });

  it('are told to list again when a deleted Cluster takes its bound resources away', async () => {
    const volumes = await informer(VOLUMES);
    expect(names(volumes.list())).toEqual(['disk']);
    await kubectl('delete cluster c2');
    await expect.poll(() => volumes.list()).toEqual([]);
  });
});
