import { withValueAt, type JsonObject, type KubeObject } from '@umbra/kube';
import type { Case, Step } from '../comparison.js';
import { CONFIG_MAPS as ALL, configMap } from '../manifests.js';
import { del, get, merge, post, put } from '../wire.js';

const ONE = `${ALL}/a`;
const seed = post(ALL, configMap({ data: { x: '1' } }));
const held = post(ALL, configMap({ metadata: { finalizers: ['example.com/hold'] } }));
const changed = (object: KubeObject): KubeObject => withValueAt(object, ['data', 'x'], '2');
const of = (name: string, ...steps: Step[]): Case => ({ name, steps });
const create = (name: string, metadata: JsonObject): Case =>
  of(`create ${name}`, post(ALL, configMap({ metadata })), get(ALL));

const three = [
  post(ALL, configMap({ metadata: { name: 'c', labels: { env: 'dev', tier: '3' } } })),
  post(ALL, configMap({ metadata: { name: 'a', labels: { env: 'prod' } } })),
  post(ALL, configMap({ metadata: { name: 'b' } })),
];
const nextPage = (page: KubeObject): ReturnType<typeof get> =>
  get(`${ALL}?limit=2&continue=${(page.metadata as JsonObject).continue as string}`);
const as = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1`;

export const verbCases: Case[] = [
  of('create, then get', seed, get(ONE)),
  of('create twice', seed, seed),
  of('create as a dry run', post(`${ALL}?dryRun=All`, configMap()), get(ONE)),
  of('create with an unknown dryRun', post(`${ALL}?dryRun=Some`, configMap())),
  of('create with a named field manager', post(`${ALL}?fieldManager=me`, configMap({ data: { x: '1' } }))),
  of('create with a long field manager', post(`${ALL}?fieldManager=${'m'.repeat(129)}`, configMap())),
  of('create with no type', post(ALL, { metadata: { name: 'a' } })),
  of('create of another kind', post(ALL, configMap({ kind: 'Secret' }))),
  of('create of another version', post(ALL, configMap({ apiVersion: 'v2' }))),
  of('create in a missing namespace', post('/api/v1/namespaces/missing/configmaps', configMap())),
  of('create at a named path', post(ONE, configMap())),
  of('create across namespaces', post('/api/v1/configmaps', configMap())),
  of(
    'create from YAML',
    post(
      ALL,
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nimmutable: yes\ndata: {x: "1"}',
      'application/yaml',
    ),
  ),
  of('create from plain text', post(ALL, 'a', 'text/plain')),
  of('create from broken JSON', post(ALL, '{"metadata":')),
  of('create from a list', post(ALL, [])),
  of('create from nothing', post(ALL, '')),
  of('create with a number for text', post(ALL, configMap({ data: { x: 1 } }))),
  of(
    'create with nulls',
    post(ALL, { metadata: { name: 'a', labels: null, creationTimestamp: null }, data: { x: null } }),
  ),
  of('create with empty maps', post(ALL, { metadata: { name: 'a', labels: {}, finalizers: [] }, data: {} })),
  of(
    'create with __proto__ as a key',
    post(ALL, '{"metadata":{"name":"a"},"data":{"__proto__":"1","constructor":"2"}}'),
    get(ONE),
  ),
  of('create with an unknown field, strictly', post(`${ALL}?fieldValidation=Strict`, configMap({ extra: 1 }))),
  of('create with a repeated field', post(ALL, '{"metadata":{"name":"b","name":"a"}}')),
  of(
    'create with a repeated field, strictly',
    post(`${ALL}?fieldValidation=Strict`, '{"metadata":{"name":"b","name":"a"}}'),
  ),
  of('create with an unknown fieldValidation', post(`${ALL}?fieldValidation=Lax`, configMap())),
  { ...of('create with generateName', post(ALL, { metadata: { generateName: 'a-' } })), except: ['metadata.name'] },
  create('with no name', { name: '' }),
  create('with capitals in the name', { name: 'Upper' }),
  create('with a long name', { name: 'a'.repeat(254) }),
  create('with another namespace', { namespace: 'default' }),
  create('with server metadata', {
    uid: 'mine',
    creationTimestamp: '2001-01-01T00:00:00Z',
    deletionTimestamp: '2001-01-01T00:00:00Z',
  }),
  create('with a bad label key', { labels: { 'a b': 'c' } }),
  create('with a bad label value', { labels: { a: '-' } }),
  create('with a bad annotation key', { annotations: { 'a/b/c': '' } }),
  create('with large annotations', { annotations: { a: 'x'.repeat(256 * 1024) } }),
  create('with a bare finalizer', { finalizers: ['hold'] }),
  create('with both deletion finalizers', { finalizers: ['orphan', 'foregroundDeletion'] }),

  of('get of nothing', get(ONE)),
  of('get as YAML', seed, get(ONE, 'application/yaml')),
  of('get as metadata', seed, get(ONE, as('PartialObjectMetadata'))),
  of('get as HTML', seed, get(ONE, 'text/html')),
  of('get at version 0', seed, get(`${ONE}?resourceVersion=0`)),
  of('get of an unknown subresource', seed, get(`${ONE}/scale`)),
  of('get with no namespace', get('/api/v1/configmaps/a')),
  of('get of an unknown resource', get('/api/v1/namespaces/$NS/gadgets')),
  of('get of a cluster-scoped kind in a namespace', get('/api/v1/namespaces/$NS/persistentvolumes')),

  of('list of nothing', get(ALL)),
  of('list in order', ...three, get(ALL)),
  of('list as YAML', ...three, get(ALL, 'application/yaml')),
  of('list as metadata', ...three, get(ALL, as('PartialObjectMetadataList'))),
  of('list across namespaces', ...three, get('/api/v1/configmaps?fieldSelector=metadata.namespace=$NS')),
  of('list in pages', ...three, get(`${ALL}?limit=2`), nextPage),
  of(
    'list in pages, across changes',
    ...three,
    get(`${ALL}?limit=2`),
    del(`${ALL}/c`),
    post(ALL, configMap({ metadata: { name: 'd' } })),
    (_d, _c, page) => nextPage(page),
  ),
  of('list at an exact version', seed, merge(ONE, { data: { x: '2' } }), (_new, old) =>
    get(`${ALL}?resourceVersionMatch=Exact&resourceVersion=${old.metadata.resourceVersion}`),
  ),
  ...[
    ...[
      'env=dev',
      'env==dev',
      'env!=dev',
      'env',
      '!env',
      'env in (dev,prod)',
      'env notin (dev)',
      'env,tier>2',
      'tier<2',
      'env=',
      'env in',
      'env=a b',
      '=x',
      'env,',
    ].map((text) => `labelSelector=${encodeURIComponent(text)}`),
    ...['metadata.name=a', 'metadata.name!=a', 'metadata.name=a,metadata.name=b', 'data.x=1', 'metadata.name'].map(
      (text) => `fieldSelector=${text}`,
    ),
    ...[
      'limit=3',
      'limit=many',
      'continue=junk',
      'resourceVersion=0',
      'resourceVersionMatch=Exact',
      'resourceVersionMatch=Exact&resourceVersion=0',
      'resourceVersionMatch=Near&resourceVersion=1',
      'sendInitialEvents=true',
    ],
  ].map((query) => of(`list with ${decodeURIComponent(query)}`, ...three, get(`${ALL}?${query}`))),

  of('update', seed, (object) => put(ONE, changed(object))),
  of('update with no version', seed, put(ONE, configMap({ data: { y: '1' } }))),
  of('update with an old version', seed, merge(ONE, { data: { y: '1' } }), (_new, old) => put(ONE, changed(old))),
  of(
    'update that changes nothing keeps the version',
    seed,
    (object) => put(ONE, object),
    (_same, old) => put(ONE, changed(old)),
  ),
  of('update of nothing', put(ONE, configMap())),
  of('update under another name', seed, put(ONE, configMap({ metadata: { name: 'b' } }))),
  of('update with another uid', seed, put(ONE, configMap({ metadata: { uid: 'other' } }))),
  of('update as a dry run', seed, (object) => put(`${ONE}?dryRun=All`, changed(object)), get(ONE)),
  of('update of the collection', put(ALL, configMap())),
  of('update of immutable data', post(ALL, configMap({ immutable: true, data: { x: '1' } })), (object) =>
    put(ONE, changed(object)),
  ),

  of('delete', seed, del(ONE), get(ONE)),
  of('delete of nothing', del(ONE)),
  of('delete as a dry run', seed, del(`${ONE}?dryRun=All`), del(ONE, { dryRun: ['All'] }), get(ONE)),
  of('delete with its uid', seed, ({ metadata: { uid } }) => del(ONE, { preconditions: { uid } })),
  of('delete with another uid', seed, del(ONE, { preconditions: { uid: 'other' } })),
  of('delete with an old version', seed, del(ONE, { preconditions: { resourceVersion: '1' } })),
  of('delete with an unknown policy', seed, del(ONE, { propagationPolicy: 'Later' })),
  of('delete with two policies', seed, del(ONE, { propagationPolicy: 'Orphan', orphanDependents: true })),
  of('delete in the foreground', seed, del(ONE, { propagationPolicy: 'Foreground' })),
  of('delete, orphaning', seed, del(`${ONE}?propagationPolicy=Orphan`)),
  of('delete waits for a finalizer', held, del(ONE), del(ONE), get(ONE), seed),
  of('delete ends with the last finalizer', held, del(ONE), merge(ONE, { metadata: { finalizers: null } }), get(ONE)),
  of('delete bars new finalizers', held, del(ONE), merge(ONE, { metadata: { finalizers: ['example.com/more'] } })),
  of('delete of a collection', ...three, del(ALL), get(ALL)),
  of('delete of a collection by label', ...three, del(`${ALL}?labelSelector=env`), get(ALL)),
  of('delete of a collection as a dry run', ...three, del(`${ALL}?dryRun=All`), get(ALL)),
  of('delete of all namespaces', del('/api/v1/namespaces?labelSelector=none')),
];
