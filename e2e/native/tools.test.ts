import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { withValueAt } from '@umbra/kube';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  BUSYBOX_IMAGE,
  canRunPods,
  canUse,
  configMap,
  deployment,
  find,
  logIn,
  manifest,
  namespace,
  podTemplate,
  provisionVolumes,
  reaches,
  run,
  startFleet,
  subscription,
  temporaryFolder,
  tool,
} from '../harness/index.js';
import { comparable } from '../shadow-api/comparison.js';
import { definition, widget, widgetDefinition } from '../shadow-api/manifests.js';
import { pathOf, SPECIMENS } from '../shadow-api/specimens.js';
import { get, merge, post, put, send } from '../shadow-api/wire.js';
import { argoHealthOf } from './argo-health.js';

const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const [hasTofu, hasFlux, hasLua, hasPython] = await Promise.all(
  (['tofu', 'flux', 'lua', 'python'] as const).map(canUse),
);

describe.runIf(canRunPods())('native tools against the hub', () => {
  let fleet, hub, c1, c2, folder;
  const everything = (name, spec = {}) => subscription(`${name}/all`, [{ kind: '*' }], spec);
  const service = (path, spec = {}) => manifest('v1', 'Service', path, { spec: { ports: [{ port: 80 }], ...spec } });

  beforeAll(async () => {
    folder = temporaryFolder('tools');
    fleet = await startFleet({ clusters: 2, nodes: true });
    ({
      hub,
      clusters: [c1, c2],
    } = fleet);
    await Promise.all(fleet.clusters.map(provisionVolumes));
  });
  afterAll(async () => {
    folder?.remove();
    await fleet?.stop();
  });

  it.runIf(hasTofu)('OpenTofu applies, plans nothing more, updates and destroys', async () => {
    const [program, cwd] = [await tool('tofu'), join(folder.path, 'tofu')];
    mkdirSync(cwd);
    copyFileSync(beside('main.tf'), join(cwd, 'main.tf'));
    const tofu = async (command, greeting = 'one') => {
      const env = {
        HOME: cwd,
        KUBE_CONFIG_PATH: hub.kubeconfig,
        TF_VAR_image: BUSYBOX_IMAGE,
        TF_VAR_greeting: greeting,
      };
      const { code, stdout, stderr } = await run(program, [...command, '-no-color'], { cwd, env, check: false });
      expect(code, stdout + stderr).toBe(0);
    };
    await tofu(['init', `-plugin-dir=${join(dirname(program), '../plugins')}`]);
    for (const greeting of ['one', 'two']) {
      await tofu(['apply', '-auto-approve'], greeting);
      for (const cluster of fleet.clusters) {
        const { metadata, status } = await find(cluster, deployment('infra/web'));
        expect(status).toMatchObject({
          observedGeneration: metadata.generation,
          updatedReplicas: 1,
          availableReplicas: 1,
        });
        expect((await find(cluster, manifest('batch/v1', 'Job', 'infra/once'))).status.succeeded).toBe(1);
      }
      await reaches(hub, everything('infra'), 'Ready');
      await tofu(['plan', '-detailed-exitcode'], greeting);
    }
    await tofu(['destroy', '-auto-approve'], 'two');
    expect(await find(c1, deployment('infra/web'))).toBeUndefined();
  });

  it.runIf(hasFlux)('flux diff finds no drift in what Flux would have applied, and finds a change', async () => {
    const app = join(folder.path, 'app');
    mkdirSync(app);
    const spec = { interval: '1m', path: './', prune: true, sourceRef: { kind: 'GitRepository', name: 'app' } };
    const kustomization = manifest('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'gitops/app', { spec });
    const objects = (web = deployment('gitops/web')) => [
      namespace('gitops'),
      widgetDefinition,
      everything('gitops'),
      web,
      service('gitops/web'),
      configMap('gitops/web'),
      manifest('batch/v1', 'Job', 'gitops/once', {
        spec: { template: podTemplate('once', { script: 'true', pod: { restartPolicy: 'Never' } }) },
      }),
      widget({ size: 1 }, { metadata: { namespace: 'gitops' } }),
    ];
    const diff = async (all) => {
      writeFileSync(join(app, 'all.yaml'), all.map((object) => JSON.stringify(object)).join('\n---\n'));
      const args = ['diff', 'kustomization', 'app', '-n', 'gitops', '--path', app, '--progress-bar=false'];
      const env = { KUBECONFIG: hub.kubeconfig, HOME: folder.path };
      const { code, stdout, stderr } = await run(await tool('flux'), args, { env, check: false });
      return [code, stdout + stderr];
    };
    // The CLI reads the Kustomization from the server that it compares with.
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const kustomizations = definition(
      'kustomize.toolkit.fluxcd.io',
      { schema },
      { names: { plural: 'kustomizations', kind: 'Kustomization' } },
    );
    const metadata = {
      name: 'kustomizations.kustomize.toolkit.fluxcd.io',
      annotations: { 'umbra.dev/hub-only': 'true' },
    };
    await applyAll(hub, namespace('gitops'), { ...kustomizations, metadata }, kustomization);
    const labels = { 'kustomize.toolkit.fluxcd.io/name': 'app', 'kustomize.toolkit.fluxcd.io/namespace': 'gitops' };
    for (const object of objects())
      await hub.client.apply(withValueAt(object, ['metadata', 'labels'], labels), {
        fieldManager: 'kustomize-controller',
      });
    await reaches(hub, everything('gitops'), 'Ready');

    expect(await diff(objects())).toEqual([0, '']);
    expect(await diff(objects(deployment('gitops/web', { replicas: 2 })))).toEqual([
      1,
      expect.stringMatching(/^► Deployment\/gitops\/web drifted[^►]*spec.replicas[^►]*$/),
    ]);
    const reselected = withValueAt(deployment('gitops/other'), ['metadata', 'name'], 'web');
    expect((await diff(objects(reselected)))[1]).toMatch(/spec.selector.*field is immutable/);
  });

  it('kubectl replaces a sent custom object with what it read', async () => {
    const object = widget({ size: 1 }, { metadata: { namespace: 'custom' } });
    await applyAll(hub, namespace('custom'), widgetDefinition, object, everything('custom'));
    await reaches(hub, everything('custom'), 'Ready');
    const { stdout } = await hub.kubectl(['get', 'widget', 'a', '-n', 'custom', '-o', 'yaml']);
    expect(await hub.kubectl(['replace', '--validate=strict', '-f', '-'], { input: stdout })).toMatchObject({
      stderr: '',
    });
  });

  it('a TokenReview names the bearer of a token until it is revoked', async () => {
    const { token } = await logIn(hub, 'alice', ['team']);
    const review = async () =>
      (await send(hub.client, post('/apis/authentication.k8s.io/v1/tokenreviews', { spec: { token } }))).body.status;
    expect(await review()).toMatchObject({
      authenticated: true,
      user: { username: 'alice', groups: ['team', 'system:authenticated'] },
    });
    const asAlice = await send(
      hub.withToken(token).client,
      post('/apis/authentication.k8s.io/v1/tokenreviews', { spec: { token } }),
    );
    expect(asAlice.code).toBe(403);
    await hub.kubectl(['delete', 'tokens', '-o', 'name', '--all']);
    expect((await review()).authenticated).toBeUndefined();
  });

  it.runIf(hasLua)("Argo CD's health check follows a Subscription, and shows a node port that is taken", async () => {
    const health = async () => argoHealthOf(await hub.client.get(everything('ports')));
    const onPort = (path, nodePort) => service(path, { type: 'NodePort', ports: [{ port: 80, nodePort }] });
    await applyAll(c2, onPort('default/squatter', 30080));
    await applyAll(hub, namespace('ports'));
    expect(await argoHealthOf(await hub.client.create(everything('ports')))).toMatch(/^Progressing/);

    await applyAll(hub, onPort('ports/web', 30080));
    await reaches(hub, everything('ports'), 'Stalled');
    expect(await health()).toMatch(/^Degraded: .*c2.*Service ports\/web/);
    await applyAll(hub, onPort('ports/web', 30081));
    await expect.poll(health).toMatch(/^Healthy/);
    await applyAll(hub, everything('ports', { paused: true }), onPort('ports/web', 30082));
    await expect.poll(health).toMatch(/^Suspended/);
  });

  it.runIf(hasLua)("Argo CD's health check shows the waits that only a person ends", async () => {
    const health = async () => argoHealthOf(await hub.client.get(everything('waits')));
    const freeze = (frozen) => hub.client.patch(manifest('umbra.dev/v1alpha1', 'Cluster', 'c2'), { spec: { frozen } });
    await applyAll(hub, namespace('waits'), service('waits/first'), everything('waits'));
    await expect.poll(health).toMatch(/^Healthy/);
    await freeze(true);
    await applyAll(hub, service('waits/second'));
    await expect.poll(health).toMatch(/^Suspended: .*c2: Frozen/);
    await freeze(false);
    await expect.poll(health).toMatch(/^Healthy/);

    const rollout = { waves: [{ percent: 50 }, { name: 'late', percent: 100, approval: 'Manual' }] };
    await applyAll(hub, everything('waits', { rollout }), service('waits/third'));
    await expect.poll(health).toMatch(/^Suspended: Wave late: .*waits for approval/);
  });

  describe('with one object of every built-in kind', () => {
    const specimens = SPECIMENS.map(({ kind, object }) => ({
      kind,
      path: `${pathOf(kind, 'kinds')}/${object.metadata.name}`,
      object: kind.namespaced ? withValueAt(object, ['metadata', 'namespace'], 'kinds') : object,
    }));
    const expectPythonToReadAll = async () => {
      const { stdout } = await run(await tool('python'), [beside('read_all.py')], {
        env: { KUBECONFIG: hub.kubeconfig },
      });
      const { names, errors } = JSON.parse(stdout);
      expect(errors).toEqual({});
      const unread = specimens.filter(
        ({ kind, object }) => !names[`${kind.apiVersion}/${kind.listKind}`]?.includes(object.metadata.name),
      );
      expect(unread.map(({ path }) => path)).toEqual([]);
    };

    beforeAll(() => applyAll(hub, namespace('kinds'), ...specimens.map(({ object }) => object)));

    it.runIf(hasPython)('the Python client reads each while nothing sends it', expectPythonToReadAll);

    it('an immutable field can change while no cluster has the object', async () => {
      const { path } = specimens.find(({ kind }) => kind.kind === 'StorageClass');
      expect((await send(hub.client, merge(`${path}?dryRun=All`, { provisioner: 'example.com/b' }))).code).toBe(200);
    });

    describe('sent to two clusters', () => {
      beforeAll(async () => {
        // A cluster deletes an IPAddress that nothing in it answers to.
        const kept = specimens.filter(({ kind }) => kind.kind !== 'IPAddress');
        const all = subscription(
          'kinds/all',
          kept.map(({ object }) => object),
        );
        await applyAll(hub, all);
        await reaches(hub, all, 'Applied');
      });

      it.runIf(hasPython)('the Python client reads each', expectPythonToReadAll);

      it('each can be put back as it was read, under strict validation, and stays as it was', async () => {
        for (const { path } of specimens) {
          const { body: read } = await send(hub.client, get(path));
          const { code, body, warnings } = await send(hub.client, put(`${path}?fieldValidation=Strict`, read));
          expect([code, warnings, body.metadata.generation], `${path} ${body.message}`).toEqual([
            200,
            [],
            read.metadata.generation,
          ]);
        }
      });

      const labels = { app: 'b' };
      const reselected = { spec: { selector: { matchLabels: labels }, template: { metadata: { labels } } } };
      const containers = [{ name: 'web', image: 'nginx:1', command: ['true'] }];
      it.each([
        ...['Deployment', 'ReplicaSet', 'DaemonSet', 'StatefulSet'].map((kind) => [kind, reselected]),
        ['Deployment', { spec: { replicas: 3 } }],
        ['StatefulSet', { spec: { serviceName: 'b' } }],
        ['StatefulSet', { spec: { podManagementPolicy: 'Parallel' } }],
        ['Job', { spec: { template: { spec: { containers } } } }],
        ['Job', { spec: { completions: 2 } }],
        ['Job', { spec: { parallelism: 2 } }],
        ['Pod', { spec: { restartPolicy: 'Never' } }],
        ['PersistentVolumeClaim', { spec: { accessModes: ['ReadWriteMany'] } }],
        ['PersistentVolumeClaim', { spec: { volumeMode: 'Block' } }],
        ['PersistentVolume', { spec: { hostPath: { path: '/other' } } }],
        ['PersistentVolume', { spec: { volumeMode: 'Block' } }],
        ['RoleBinding', { roleRef: { name: 'b' } }],
        ['ClusterRoleBinding', { roleRef: { name: 'b' } }],
        ['StorageClass', { provisioner: 'example.com/b' }],
        ['StorageClass', { parameters: { a: 'b' } }],
        ['StorageClass', { reclaimPolicy: 'Retain' }],
        ['StorageClass', { volumeBindingMode: 'WaitForFirstConsumer' }],
        ['StorageClass', { allowVolumeExpansion: true }],
        ['CSIDriver', { spec: { attachRequired: true } }],
        ['PriorityClass', { value: 2 }],
        ['PriorityClass', { preemptionPolicy: 'Never' }],
        ['IngressClass', { spec: { controller: 'example.com/b' } }],
        ['RuntimeClass', { handler: 'b' }],
        ['EndpointSlice', { addressType: 'FQDN', endpoints: [{ addresses: ['a.example.com'] }] }],
      ])('a change to a %s, %j, is judged as a cluster judges it', async (kind, patch) => {
        const { path } = specimens.find((specimen) => specimen.kind.kind === kind);
        const [onHub, real] = await Promise.all(
          [hub, c1].map(async ({ client }) => {
            const reply = await send(client, merge(`${path}?dryRun=All`, patch));
            return reply.code === 200 ? 200 : comparable(reply);
          }),
        );
        expect(onHub).toEqual(real);
      });
    });
  });
});
