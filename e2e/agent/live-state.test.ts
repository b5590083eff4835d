import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  claim,
  configMap,
  deployment,
  find,
  manifest,
  provisionVolumes,
  STORAGE_CLASS,
  startFleet,
  subscription,
  until,
  workload,
  CLAIM_SPEC,
} from '../harness/index.js';
import { ADOPT, definition, Sender } from './sender.js';

let fleet, hub, c1, sender;
const live = (object) => c1.client.get(object);
const gone = (site, object) => until(`${object.metadata.name} to go`, async () => !(await find(site, object)));
const byOperator = (object, patch, type?) => c1.client.patch(object, patch, { fieldManager: 'operator', type });

/** Edits the template in a way that does not matter, and waits until the cluster has that. */
let touches = 0;
async function touch(object) {
  const touched = String(++touches);
  await hub.client.patch(object, { metadata: { labels: { touched } } });
  await until('the label', async () => (await live(object)).metadata.labels.touched === touched);
}

beforeAll(async () => {
  fleet = await startFleet({ clusters: 1 });
  ({
    hub,
    clusters: [c1],
  } = fleet);
  sender = new Sender(hub);
  await provisionVolumes(c1);
});
afterAll(() => fleet?.stop());

describe.concurrent('Applied', () => {
  it('is false while another controller keeps changing a field, and names both', async () => {
    const contested = configMap('default/contested', { mode: 'ours', other: 'same' });
    await sender.deliver('contested', [contested]);
    const peace = new AbortController();
    const fight = (async () => {
      const only = { fieldSelector: 'metadata.name=contested', signal: peace.signal };
      for await (const { object } of c1.client.watch({ apiVersion: 'v1', kind: 'ConfigMap' }, only))
        if (object?.data.mode === 'ours') await byOperator(contested, { data: { mode: 'theirs' } });
    })();
    await sender.says('contested', /ApplyFailed: "operator" keeps changing data\.mode$/).finally(() => peace.abort());
    await fight;
    await sender.reaches('contested', 'Ready');
    expect((await live(contested)).data.mode).toBe('ours');
  });

  it('is false for a Namespace that was found without its labels, until it is adopted', async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
    const found = manifest('v1', 'Namespace', 'found', { metadata: { labels } });
    await c1.client.create(manifest('v1', 'Namespace', 'found'));
    await sender.send('found', [found, configMap('found/inside')]);
    await sender.says('found', /^Namespace\/\/found Conflict: .*pod-security.kubernetes.io\/enforce.*Adopt[^\n]*$/);
    expect(await find(c1, configMap('found/inside'))).toBeDefined();
    await sender.deliver('found', [found], ADOPT);
    expect((await live(found)).metadata.labels).toMatchObject(labels);
  });

  it('is true for a Namespace that was found with its labels, until it loses one', async () => {
    const ready = manifest('v1', 'Namespace', 'ready', { metadata: { labels: { team: 'a' } } });
    const { metadata } = await c1.client.create(ready);
    await sender.deliver('ready', [ready]);
    expect((await live(ready)).metadata.labels).toEqual(metadata.labels);
    await byOperator(ready, { metadata: { labels: { team: null } } });
    await sender.says('ready', /Conflict: .*team/);
  });

  it('gives an implied Namespace its labels when it creates it, and notes that later ones need a feed', async () => {
    const implied = manifest('v1', 'Namespace', 'implied', { metadata: { labels: { team: 'a' } } });
    await applyAll(hub, implied);
    await sender.send('implied', [configMap('implied/inside')]);
    const { status } = await sender.reaches('implied', 'Applied');
    expect(status.notes).toEqual([expect.stringMatching(/labels of Namespace implied do not reach/)]);
    expect((await live(implied)).metadata.labels.team).toBe('a');
    implied.metadata.labels.team = 'b';
    await sender.send('implied', [configMap('implied/inside'), implied]);
    expect((await sender.reaches('implied', 'Applied')).status.notes).toBeUndefined();
    expect((await live(implied)).metadata.labels.team).toBe('b');
  });

  it("is kept by putting back a volume's source, when the cluster has switched it for another", async ({ expect }) => {
    const switched = deployment('default/switched', { replicas: 0, pod: { volumes: [{ name: 'v', emptyDir: {} }] } });
    const volumes = async () => (await live(switched)).spec.template.spec.volumes;
    await sender.deliver('switched', [switched]);
    await byOperator(switched, { spec: { template: { spec: { volumes: [{ name: 'v', hostPath: { path: '/' } }] } } } });
    await expect.poll(volumes).toEqual([{ name: 'v', emptyDir: {} }]);
  });
});

describe.concurrent('Removed', () => {
  it('waits for a finalizer, and names it', async () => {
    const held = configMap('default/held');
    await sender.deliver('held', [held]);
    await byOperator(held, { metadata: { finalizers: ['example.com/backup'] } });
    await sender.unsubscribe('held');
    await sender.says('held', /NotRemoved: .*example\.com\/backup/);
    await byOperator(held, { metadata: { finalizers: null } });
    await gone(hub, subscription('default/held', []));
    expect(await find(c1, held)).toBeUndefined();
  });

  it('finds an object under another version, when its own is no longer served', async () => {
    const [crd, old] = [definition('Relic', ['v1', 'v2']), manifest('example.com/v1', 'Relic', 'default/old')];
    await applyAll(hub, crd);
    await sender.deliver('relic', [old]);
    const versions = crd.spec.versions.map((version) => ({ ...version, served: version.name === 'v2' }));
    // From here on the definition is the cluster's own business.
    await hub.client.patch(crd, { metadata: { annotations: { 'umbra.dev/ignore-fields': '/spec/versions' } } });
    await until('the annotation', async () => (await live(crd)).metadata.annotations?.['umbra.dev/ignore-fields']);
    await byOperator(crd, { spec: { versions } });
    await gone(c1, old);
    expect(await find(c1, { ...old, apiVersion: 'example.com/v2' })).toBeDefined();
    await sender.unsubscribe('relic');
    await gone(hub, subscription('default/relic', []));
    expect(await find(c1, { ...old, apiVersion: 'example.com/v2' })).toBeUndefined();
  });
});

describe("the cluster's fields", () => {
  it.each([
    ['empty', ''],
    ['newline', 'Cg=='],
  ])('keep a CA bundle that is injected over a placeholder (%s)', async (name, caBundle) => {
    const webhook = { name: 'a.example.com', admissionReviewVersions: ['v1'], sideEffects: 'None' };
    const hooks = manifest('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', name, {
      webhooks: [{ ...webhook, clientConfig: { url: 'https://127.0.0.1:1', caBundle } }],
    });
    await sender.deliver(name, [hooks]);
    const injected = btoa('-----BEGIN CERTIFICATE-----\n');
    await byOperator(hooks, [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: injected }], 'json');
    await touch(hooks);
    await sender.reaches(name, 'Ready');
    expect((await live(hooks)).webhooks[0].clientConfig.caBundle).toBe(injected);
  });

  it("keep a pull secret that is added to a ServiceAccount, while the template's own come and go", async () => {
    const account = (...names) =>
      manifest('v1', 'ServiceAccount', 'default/puller', { imagePullSecrets: names.map((name) => ({ name })) });
    const names = async () => (await live(account())).imagePullSecrets.map(({ name }) => name);
    await sender.deliver('puller', [account('first')]);
    await byOperator(account(), [{ op: 'add', path: '/imagePullSecrets/-', value: { name: 'local' } }], 'json');
    await touch(account());
    expect(await names()).toEqual(['first', 'local']);
    await applyAll(hub, account('second'));
    await expect.poll(names).toEqual(['second', 'local']);
    await applyAll(hub, account());
    await expect.poll(names).toEqual(['local']);
  });

  it('keep the size of a claim that was grown, until the template asks for more', async () => {
    const grown = claim('default/grown');
    const sized = (storage) => ({ spec: { resources: { requests: { storage } } } });
    const size = async () => (await live(grown)).spec.resources.requests.storage;
    await byOperator(manifest('storage.k8s.io/v1', 'StorageClass', STORAGE_CLASS), { allowVolumeExpansion: true });
    await sender.send('grown', [grown]);
    await sender.reaches('grown', 'Ready');
    await byOperator(grown, sized('5Gi'));
    await touch(grown);
    await sender.reaches('grown', 'Applied');
    expect(await size()).toBe('5Gi');
    await hub.client.patch(grown, sized('6Gi'));
    await expect.poll(size).toBe('6Gi');
  });

  it("keep a volume's claim when it is adopted with a template that names none", async () => {
    const spec = { capacity: { storage: '1Gi' }, accessModes: ['ReadOnlyMany'], hostPath: { path: '/none' } };
    const volume = manifest('v1', 'PersistentVolume', 'reserved', { spec });
    const claimRef = { namespace: 'default', name: 'expected' };
    await c1.kubectl(['apply', '-f', '-'], { input: JSON.stringify({ ...volume, spec: { ...spec, claimRef } }) });
    await sender.deliver('reserved', [volume], ADOPT);
    expect((await live(volume)).spec.claimRef).toEqual(claimRef);
  });

  it('keep replicas under an autoscaler, but for an order to or from zero, which is applied once', async () => {
    const scaled = deployment('default/scaled', { replicas: 0 });
    const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'scaled' };
    const autoscaler = manifest('autoscaling/v2', 'HorizontalPodAutoscaler', 'default/scaled', {
      spec: { scaleTargetRef, maxReplicas: 9 },
    });
    const replicas = async () => (await touch(scaled), (await live(scaled)).spec.replicas);
    await sender.deliver('scaled', [scaled, autoscaler]);
    for (const [site, count, expected] of [
      [hub, 2, 2],
      [c1, 5, 5],
      [hub, 3, 5],
      [hub, 0, 0],
      [c1, 4, 4],
      [hub, 2, 2],
      [c1, 0, 0],
    ]) {
      await site.client.scale(scaled, count);
      expect(await replicas(), `after ${site === hub ? 'the hub' : 'the cluster'} set ${count}`).toBe(expected);
    }
  });

  it('include what ignore-fields lists, which is set on creation only', async () => {
    const tuned = (cpu, image) => {
      const object = deployment('default/tuned', { replicas: 0, container: { image, resources: { limits: { cpu } } } });
      const annotations = { 'umbra.dev/ignore-fields': '/spec/template/spec/containers/*/resources, /spec/paused' };
      return { ...object, metadata: { ...object.metadata, annotations } };
    };
    const container = async () => (await live(tuned())).spec.template.spec.containers[0];
    const faulty = configMap('default/faulty', {}, { annotations: { 'umbra.dev/ignore-fields': 'spec.replicas' } });
    await expect(applyAll(hub, faulty)).rejects.toThrow(/"spec.replicas" is not a JSON pointer/);
    await sender.deliver('tuned', [tuned('1', 'a')]);
    await applyAll(hub, tuned('2', 'b'));
    await expect.poll(container).toMatchObject({ image: 'b', resources: { limits: { cpu: '1' } } });
    await c1.kubectl(['set', 'resources', 'deploy/tuned', '--limits=cpu=3']);
    await c1.kubectl(['set', 'image', 'deploy/tuned', 'main=rogue']);
    await expect.poll(container).toMatchObject({ image: 'b', resources: { limits: { cpu: '3' } } });
  });
});

describe('a template that is made again while the agent is away', () => {
  const frozen = (name, key, metadata?) => ({ ...configMap(`default/${name}`, { key }, metadata), immutable: true });
  const selecting = (kind, name, app, spec?) => ({
    ...workload(kind, `default/${app}`, { replicas: 0, spec }),
    metadata: { name, namespace: 'default' },
  });
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: CLAIM_SPEC }];
  const versions = (word) => ({
    immutable: frozen('immutable', word),
    selector: selecting('Deployment', 'selector', word),
    mutable: configMap('default/mutable', { key: word }),
    kept: frozen('kept', word, { annotations: { 'umbra.dev/on-remove': 'Keep' } }),
    claim: manifest('v1', 'PersistentVolumeClaim', 'default/claim', {
      metadata: { annotations: { 'umbra.dev/on-remove': 'Delete' } },
      spec: { ...CLAIM_SPEC, storageClassName: word },
    }),
    stateful: selecting('StatefulSet', 'stateful', word, { volumeClaimTemplates }),
    owner: frozen('owner', word),
    invalid: selecting('Deployment', 'invalid', word, { minReadySeconds: word === 'old' ? 0 : 9999 }),
  });
  const [before, after, uids] = [versions('old'), versions('new'), {}];
  const isSame = async (name) => (await live(after[name])).metadata.uid === uids[name];

  beforeAll(async () => {
    await sender.deliver('remade', Object.values(before));
    for (const [name, object] of Object.entries(before)) uids[name] = (await live(object)).metadata.uid;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: uids.owner }];
    await c1.client.create(claim('default/owned', { ownerReferences }));
    await c1.agent.kill();
    for (const object of Object.values(before)) await hub.client.delete(object);
    await applyAll(hub, ...Object.values(after));
    await c1.agent.restart();
  });

  it('replaces what is immutable, and updates the rest in place', async () => {
    await expect.poll(async () => (await find(c1, after.immutable))?.data.key).toBe('new');
    await expect.poll(async () => (await find(c1, after.selector))?.spec.selector.matchLabels.app).toBe('new');
    await expect.poll(async () => (await live(after.mutable)).data.key).toBe('new');
    expect(await isSame('mutable')).toBe(true);
  });

  it.each([
    ['kept', /is to be kept/],
    ['claim', /holds data/],
    ['stateful', /holds data/],
    ['owner', /owns the PersistentVolumeClaim owned/],
    ['invalid', /must be greater than minReadySeconds/],
  ])('never replaces the %s one, and says why', async (name, why) => {
    await sender.says('remade', new RegExp(`/${name} ApplyFailed: .*${why.source}`));
    expect(await isSame(name)).toBe(true);
  });
});
