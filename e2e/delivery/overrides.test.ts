import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  claim,
  configMap,
  deployment,
  feedOf,
  find,
  manifest,
  reaches,
  startFleet,
  subscription,
  until,
} from '../harness/index.js';

let fleet, hub, c1, c2;
const sub = (name) => subscription(`default/${name}`, []);
const send = async (name, objects, spec?) => {
  await applyAll(hub, ...objects, subscription(`default/${name}`, objects, spec));
  await reaches(hub, sub(name), 'Applied');
};
const inEach = (object, read) => Promise.all([c1, c2].map(async ({ client }) => read(await client.get(object))));
const override = (path, object, patches, spec = {}) =>
  manifest('apps.clusternet.io/v1alpha1', path.includes('/') ? 'Localization' : 'Globalization', path, {
    spec: {
      feed: feedOf(object),
      overridePolicy: 'ApplyNow',
      overrides: patches.map(([type, value, more]) => ({ type, value: JSON.stringify(value), ...more })),
      ...spec,
    },
  });
const setKey = (value) => [['MergePatch', { data: { key: value } }]];

beforeAll(async () => {
  fleet = await startFleet({ clusters: { c1: { zone: 'north' }, c2: { zone: 'south' } }, controllers: false });
  ({
    hub,
    clusters: [c1, c2],
  } = fleet);
});
afterAll(() => fleet?.stop());

describe('overrides', () => {
  it('runs Globalizations and then Localizations, each by rising priority', async () => {
    const object = configMap('default/ordered');
    await applyAll(
      hub,
      override('high', object, setKey('high'), { priority: 900 }),
      override('low', object, setKey('low'), { priority: 100 }),
      override('cluster-c2/local', object, setKey('local'), { priority: 0 }),
    );
    await send('ordered', [object]);
    expect(await inEach(object, ({ data }) => data.key)).toEqual(['high', 'local']);
    await hub.kubectl(['delete', 'globalization', 'high']);
    await expect.poll(() => inEach(object, ({ data }) => data.key)).toEqual(['low', 'local']);
  });

  it('changes only the host of an image, patches documents in strings, and substitutes on request', async () => {
    const digest = `sha256:${'a'.repeat(64)}`;
    const [web, settings] = [
      deployment('default/web', { container: { image: `reg:5000/team/app:v1@${digest}` } }),
      configMap('default/settings', { 'app.yaml': 'zone: none\nsize: 1\n', literal: '' }),
    ];
    await applyAll(
      hub,
      override('cluster-c1/mirror', web, [['Image', { registry: 'mirror.example.com' }]]),
      override('zones', settings, [
        [
          'FieldMergePatch',
          { zone: '${cluster.labels.zone}-${cluster.name}' },
          { fieldPath: '/data/app.yaml', fieldFormat: 'YAML', substitute: true },
        ],
        ['JSONPatch', [{ op: 'replace', path: '/data/literal', value: '${cluster.name}' }]],
      ]),
    );
    await send('shaped', [web, settings]);
    expect(await inEach(web, ({ spec }) => spec.template.spec.containers[0].image)).toEqual([
      `mirror.example.com/team/app:v1@${digest}`,
      `reg:5000/team/app:v1@${digest}`,
    ]);
    expect(await inEach(settings, ({ data }) => data)).toEqual(
      ['north-c1', 'south-c2'].map((zone) => ({ 'app.yaml': `zone: ${zone}\nsize: 1\n`, literal: '${cluster.name}' })),
    );
  });

  it('keeps an ApplyLater override waiting, across a restart, until the template changes', async () => {
    const [object, marker] = [configMap('default/later'), configMap('default/marker')];
    const later = (value) => override('later', object, setKey(value), { overridePolicy: undefined });
    await applyAll(hub, later('first'));
    await send('later', [object, marker]);
    expect(
      (
        await hub.kubectl(['apply', '--server-side', '--force-conflicts', '-f', '-'], {
          input: JSON.stringify(later('second')),
        })
      ).stderr,
    ).toMatch(/takes effect when ConfigMap default\/later or its Subscription next changes/);
    await hub.restart();
    await applyAll(hub, configMap('default/marker', { key: 'moved' }));
    await expect.poll(() => inEach(marker, ({ data }) => data.key)).toEqual(['moved', 'moved']);
    expect(await inEach(object, ({ data }) => data.key)).toEqual(['first', 'first']);
    await hub.kubectl(['label', 'cm', 'later', 'touched=yes']);
    await expect.poll(() => inEach(object, ({ data }) => data.key)).toEqual(['second', 'second']);
  });

  it.each([
    ['fails', [['JSONPatch', [{ op: 'remove', path: '/data/absent' }]]], /there is no field "absent"/],
    ['renames', [['MergePatch', { metadata: { namespace: 'kube-system' } }]], /changes the kind, name or namespace/],
  ])('keeps the last good version in a cluster whose override %s', async (name, patches, message) => {
    const object = configMap(`default/${name}`);
    await send(name, [object]);
    await applyAll(hub, override(`cluster-c2/${name}`, object, patches), configMap(`default/${name}`, { key: 'next' }));
    await expect.poll(() => inEach(object, ({ data }) => data.key)).toEqual(['next', 'value']);
    const { status } = await reaches(
      hub,
      manifest('umbra.dev/v1alpha1', 'Delivery', `default/${name}.c2`),
      'Applied',
      'OverrideFailed',
    );
    expect(status.problems[0].message).toMatch(message);
  });

  it('warns of a feed that matches nothing, and refuses a value that does not parse', async () => {
    const stray = override('stray', configMap('default/nowhere'), setKey('x'));
    expect((await hub.kubectl(['apply', '-f', '-'], { input: JSON.stringify(stray) })).stderr).toMatch(
      /Warning: its feed matches nothing/,
    );
    await reaches(hub, stray, 'Matched', 'FeedNotFound');
    await expect(applyAll(hub, override('bad', stray, [['JSONPatch', {}]]))).rejects.toMatchObject({
      code: 422,
      message: expect.stringContaining('must be a list of operations'),
    });
  });
});

describe('dependencies', () => {
  const uses = (name) => ({ container: { envFrom: [{ configMapRef: { name } }] } });

  it('brings what a pod template names, notes what is missing, and can be told not to', async () => {
    const needed = [
      configMap('default/env'),
      manifest('v1', 'Secret', 'default/pull', { stringData: { password: 'hunter2' } }),
      manifest('v1', 'ServiceAccount', 'default/robot'),
      claim('default/disk'),
    ];
    const volumes = [
      { name: 'disk', persistentVolumeClaim: { claimName: 'disk' } },
      { name: 'late', secret: { secretName: 'late' } },
    ];
    const app = deployment('default/app', {
      ...uses('env'),
      pod: { imagePullSecrets: [{ name: 'pull' }], serviceAccountName: 'robot', volumes },
    });
    await applyAll(hub, ...needed);
    await send('app', [app], { dependencies: 'Ignore' });
    expect(await find(c1, needed[0])).toBeUndefined();
    await send('app', [app]);
    for (const object of needed) expect(await find(c1, object), object.kind).toBeDefined();
    expect((await hub.client.get(sub('app'))).status.notes).toEqual([
      'Deployment default/app names Secret default/late, which is not on the hub',
    ]);
    expect(JSON.stringify(await hub.client.reports(needed[1]))).not.toMatch(
      new RegExp(`${btoa('hunter2')}|managedFields`),
    );

    const late = manifest('v1', 'Secret', 'default/late');
    await applyAll(hub, late);
    await until('the late Secret', () => find(c1, late));
  });

  it('keeps a ConfigMap that two Deployments share until both have left', async () => {
    const [shared, one, two] = [
      configMap('default/shared'),
      deployment('default/one', uses('shared')),
      deployment('default/two', uses('shared')),
    ];
    await applyAll(hub, shared);
    await send('pair', [one, two]);
    const { uid } = (await c1.client.get(shared)).metadata;
    await send('pair', [two]);
    await until('one to leave', async () => !(await find(c1, one)));
    expect((await c1.client.get(shared)).metadata.uid).toBe(uid);
    await applyAll(hub, deployment('default/two'));
    await until('the ConfigMap to leave', async () => !(await find(c1, shared)));
  });

  it('adds a rule to the built-in ones: a later PodGroup follows, with its CRD, and so does the ConfigMap', async () => {
    const names = { kind: 'PodGroup', plural: 'podgroups' };
    const versions = [
      {
        name: 'v1beta1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ];
    const definition = manifest(
      'apiextensions.k8s.io/v1',
      'CustomResourceDefinition',
      'podgroups.scheduling.volcano.sh',
      { spec: { group: 'scheduling.volcano.sh', scope: 'Namespaced', names, versions } },
    );
    const rule = {
      apiVersion: 'scheduling.volcano.sh/v1beta1',
      kind: 'PodGroup',
      where: "candidate.metadata.annotations['example.com/workload'] == object.metadata.name",
    };
    const interpreter = (where) =>
      manifest('umbra.dev/v1alpha1', 'Interpreter', 'pod-groups', {
        spec: { target: { apiVersion: 'apps/v1', kind: 'Deployment' }, dependencies: { rules: [{ ...rule, where }] } },
      });
    await expect(applyAll(hub, interpreter('candidat.spec'))).rejects.toThrow(
      /does not compile: undeclared reference to 'candidat'/,
    );
    const [settings, trainer] = [configMap('default/training'), deployment('default/trainer', uses('training'))];
    await applyAll(hub, definition, interpreter(rule.where), settings);
    await send('trainer', [trainer]);

    const group = (name, annotations) =>
      manifest(rule.apiVersion, 'PodGroup', `default/${name}`, { metadata: { annotations }, spec: { minMember: 2 } });
    await applyAll(hub, group('bare', undefined), group('gang', { 'example.com/workload': 'trainer' }));
    for (const cluster of [c1, c2]) {
      await until('the PodGroup', () => find(cluster, group('gang', {})));
      expect([await find(cluster, settings), await find(cluster, group('bare', {}))].map(Boolean)).toEqual([
        true,
        false,
      ]);
    }
    await expect
      .poll(async () => (await hub.client.get(sub('trainer'))).status.notes)
      .toEqual([
        expect.stringMatching(/^PodGroup default\/bare was skipped as a dependency of Deployment default\/trainer/),
      ]);
    await applyAll(hub, group('gang', { 'example.com/workload': 'another' }));
    await until('the PodGroup to leave', async () => !(await find(c1, group('gang', {}))));
    expect(await find(c1, definition)).toBeDefined();
  });
});
