import type { Json, JsonObject } from '@umbra/kube';
import { OWNERSHIP, type Case, type Step } from '../comparison.js';
import { CONFIG_MAPS, configMap, deployment, DEPLOYMENTS } from '../manifests.js';
import { apply, get, jsonPatch, merge, post, put, strategic } from '../wire.js';

const ONE = `${CONFIG_MAPS}/a`;
const WEB = `${DEPLOYMENTS}/a`;
const of = (name: string, ...steps: Step[]): Case => ({ name, steps });
const data = (values: JsonObject): JsonObject => configMap({ data: values });
const seed = post(CONFIG_MAPS, configMap({ metadata: { finalizers: ['x.io/a', 'x.io/b'] }, data: { x: '1', y: '2' } }));
const env = (...names: string[]): JsonObject[] => names.map((name) => ({ name, value: name }));
const web = (content: JsonObject): JsonObject => ({ containers: [{ name: 'web', image: 'nginx:1', ...content }] });
const side = { name: 'side', image: 'side:1' };

const workload = post(
  DEPLOYMENTS,
  deployment({
    containers: [
      { name: 'web', image: 'nginx:1', args: ['a'], env: env('A', 'B', 'C'), ports: [{ containerPort: 80 }] },
      side,
    ],
    volumes: [{ name: 'v', emptyDir: {} }],
  }),
);
const onWorkload = (name: string, ...steps: Step[]): Case => ({
  name,
  steps: [workload, ...steps],
  except: [OWNERSHIP],
});
const onPod = (name: string, spec: JsonObject): Case =>
  onWorkload(`strategic merge ${name}`, strategic(WEB, { spec: { template: { spec } } }));
const json = (name: string, ...operations: Json[]): Case => of(`JSON patch ${name}`, seed, jsonPatch(ONE, operations));

export const patchCases: Case[] = [
  of('merge patch sets and removes', seed, merge(ONE, { data: { x: null, z: '3' } })),
  of('merge patch removes the last key', seed, merge(ONE, { data: { x: null, y: null } })),
  of('merge patch replaces a list', seed, merge(ONE, { metadata: { finalizers: ['x.io/c'] } })),
  of('merge patch of nothing', merge(ONE, {})),
  of('merge patch as a dry run', seed, merge(`${ONE}?dryRun=All`, { data: { z: '3' } }), get(ONE)),
  of('merge patch with an old version', seed, merge(ONE, { metadata: { resourceVersion: '1' } })),
  of('merge patch of the name', seed, merge(ONE, { metadata: { name: 'b' } })),
  of('merge patch of the uid', seed, merge(ONE, { metadata: { uid: 'other' } })),
  of('merge patch with a wrong type', seed, merge(ONE, { data: { x: 1 } })),
  of('merge patch with an unknown field, strictly', seed, merge(`${ONE}?fieldValidation=Strict`, { extra: 1 })),
  of('merge patch that is not JSON', seed, merge(ONE, '{')),
  of('merge patch that is a list', seed, merge(ONE, [])),
  of('merge patch with force', seed, merge(`${ONE}?force=true`, {})),
  of(
    'merge patch clears ownership',
    seed,
    merge(ONE, { metadata: { managedFields: [{}] } }),
    merge(ONE, { data: { z: '3' } }),
  ),
  of('patch of an unknown type', seed, { ...merge(ONE, {}), type: 'application/json' }),

  json(
    'adds',
    { op: 'add', path: '/data/z', value: '3' },
    { op: 'add', path: '/metadata/finalizers/-', value: 'x.io/c' },
  ),
  json('removes', { op: 'remove', path: '/data/x' }, { op: 'remove', path: '/metadata/finalizers/0' }),
  json(
    'moves and copies',
    { op: 'move', from: '/data/x', path: '/data/m' },
    { op: 'copy', from: '/data/y', path: '/data/c' },
  ),
  json(
    'unescapes',
    { op: 'add', path: '/metadata/labels', value: {} },
    { op: 'add', path: '/metadata/labels/x.io~1a', value: 'b' },
  ),
  json('tests', { op: 'test', path: '/data/x', value: '1' }, { op: 'replace', path: '/data/x', value: '9' }),
  { ...json('fails a test', { op: 'test', path: '/data/x', value: '2' }), except: ['causes'] },
  { ...json('removes what is not there', { op: 'remove', path: '/data/q' }), except: ['causes'] },
  of('JSON patch that is an object', seed, jsonPatch(ONE, {})),
  onWorkload(
    'JSON patch tests a default',
    jsonPatch(WEB, [
      { op: 'test', path: '/spec/replicas', value: 1 },
      { op: 'replace', path: '/spec/replicas', value: 2 },
    ]),
  ),
  onWorkload(
    'JSON patch reaches into a default',
    jsonPatch(WEB, [{ op: 'replace', path: '/spec/strategy/rollingUpdate/maxSurge', value: 2 }]),
  ),

  onPod('changes one container', { containers: [{ name: 'side', image: 'side:2' }] }),
  onPod('adds a container', { containers: [{ name: 'new', image: 'new:1' }] }),
  onPod('deletes a container', { containers: [{ name: 'side', $patch: 'delete' }] }),
  onPod('replaces a list', { containers: [side, { $patch: 'replace' }] }),
  onPod('replaces a plain list', web({ args: ['b'] })),
  onPod('merges a nested list', web({ env: env('D', 'B') })),
  onPod('reorders by naming', web({ env: env('C', 'A') })),
  onPod(
    'sets the order',
    web({ '$setElementOrder/env': [{ name: 'C' }, { name: 'D' }, { name: 'A' }], env: env('D') }),
  ),
  onPod('merges by port', web({ ports: [{ containerPort: 80, name: 'http' }, { containerPort: 81 }] })),
  onPod('retains keys', { volumes: [{ name: 'v', $retainKeys: ['name', 'secret'], secret: { secretName: 's' } }] }),
  onPod('removes a list', { volumes: null }),
  onWorkload(
    'strategic merge changes strategy',
    strategic(WEB, { spec: { strategy: { $retainKeys: ['type'], type: 'Recreate' } } }),
  ),
  of('strategic merge joins finalizers', seed, strategic(ONE, { metadata: { finalizers: ['x.io/c', 'x.io/a'] } })),
  of(
    'strategic merge deletes a finalizer',
    seed,
    strategic(ONE, { metadata: { '$deleteFromPrimitiveList/finalizers': ['x.io/a'] } }),
  ),
  of('strategic merge replaces a map', seed, strategic(ONE, { data: { $patch: 'replace', z: '3' } })),
  of('strategic merge deletes a map', seed, strategic(ONE, { data: { $patch: 'delete' } })),

  onWorkload('scale is read', get(`${WEB}/scale`)),
  onWorkload('scale is patched', merge(`${WEB}/scale`, { spec: { replicas: 4 } }), get(WEB)),
  onWorkload(
    'scale is put to zero',
    get(`${WEB}/scale`),
    (scale) => put(`${WEB}/scale`, { ...scale, spec: {} }),
    get(WEB),
  ),
  onWorkload('scale may not be negative', merge(`${WEB}/scale`, { spec: { replicas: -1 } })),
  onWorkload(
    'scale with an old version',
    merge(`${WEB}/scale`, { metadata: { resourceVersion: '1' }, spec: { replicas: 2 } }),
  ),
  onWorkload(
    'status is read, and not written with the object',
    merge(WEB, { status: { replicas: 3 } }),
    get(`${WEB}/status`),
  ),

  of('apply creates', apply(ONE, 'm', data({ x: '1' })), apply(ONE, 'm', data({ x: '1' }))),
  of('apply takes YAML', apply(ONE, 'm', 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n')),
  of(
    'apply prunes',
    apply(ONE, 'm', data({ x: '1', y: '2' })),
    apply(ONE, 'm', data({ y: '2' })),
    apply(ONE, 'm', configMap()),
  ),
  of(
    'apply prunes a label',
    apply(ONE, 'm', configMap({ metadata: { labels: { a: 'b' } } })),
    apply(ONE, 'm', configMap()),
  ),
  of(
    'apply conflicts with an applier',
    apply(ONE, 'm', data({ x: '1', y: '1' })),
    apply(ONE, 'n', data({ x: '2', y: '2' })),
  ),
  of('apply conflicts with an updater', seed, apply(ONE, 'm', data({ x: '2' }))),
  of('apply forces', seed, apply(ONE, 'm', data({ x: '2' }), '&force=true')),
  of(
    'apply shares an equal value',
    apply(ONE, 'm', data({ x: '1' })),
    apply(ONE, 'n', data({ x: '1' })),
    apply(ONE, 'm', configMap()),
  ),
  of(
    'apply loses a field to an update',
    apply(ONE, 'm', data({ x: '1' })),
    merge(ONE, { data: { x: '2' } }),
    apply(ONE, 'm', configMap()),
  ),
  of(
    'apply merges a set',
    seed,
    apply(ONE, 'm', configMap({ metadata: { finalizers: ['x.io/c', 'x.io/a'] } })),
    apply(ONE, 'm', configMap()),
  ),
  of('apply claims an empty map', apply(ONE, 'm', data({})), apply(ONE, 'n', data({ x: '1' }))),
  of('apply as a dry run', apply(ONE, 'm', data({ x: '1' }), '&dryRun=All'), get(ONE)),
  of('apply with no manager', apply(ONE, '', configMap())),
  of('apply with no type', apply(ONE, 'm', { metadata: { name: 'a' } })),
  of('apply under another name', apply(ONE, 'm', configMap({ metadata: { name: 'b' } }))),
  of('apply with ownership', apply(ONE, 'm', configMap({ metadata: { managedFields: [{ manager: 'x' }] } }))),
  of('apply with an old version', seed, apply(ONE, 'm', configMap({ metadata: { resourceVersion: '1' } }))),
  of('apply with a uid, of nothing', apply(ONE, 'm', configMap({ metadata: { uid: 'gone' } }))),
  of('apply in a missing namespace', apply('/api/v1/namespaces/missing/configmaps/a', 'm', configMap())),
  of(
    'apply to an untracked object',
    seed,
    merge(ONE, { metadata: { managedFields: [{}] } }),
    apply(ONE, 'm', data({ x: '2' })),
    apply(ONE, 'm', data({ z: '2' })),
  ),
  of(
    'apply takes over from client-side apply',
    post(
      CONFIG_MAPS,
      configMap({
        metadata: {
          annotations: { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(data({ x: '1' })) },
        },
        data: { x: '1', y: '1' },
      }),
    ),
    apply(ONE, 'kubectl', data({ y: '2' })),
    apply(ONE, 'kubectl', configMap({ metadata: { namespace: '$NS' }, data: { x: '2' } })),
  ),
  of('apply owns no default', apply(WEB, 'm', deployment(web({ ports: [{ containerPort: 80 }], env: env('A') })))),
  of(
    'apply merges containers',
    apply(WEB, 'm', deployment()),
    apply(WEB, 'n', deployment({ containers: [side] })),
    apply(WEB, 'n', deployment()),
  ),
  of(
    'apply conflicts inside a list',
    apply(WEB, 'm', deployment()),
    apply(WEB, 'n', deployment(web({ image: 'nginx:2' }))),
  ),
  of(
    'apply conflicts with scale',
    apply(WEB, 'm', deployment({}, { spec: { replicas: 2 } })),
    merge(`${WEB}/scale`, { spec: { replicas: 7 } }),
    apply(WEB, 'm', deployment({}, { spec: { replicas: 2 } })),
    apply(WEB, 'm', deployment()),
  ),
];
