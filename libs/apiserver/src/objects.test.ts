import { forbidden, withValueAt, type JsonObject } from '@umbra/kube';
import { expect, it } from 'vitest';
import { recordKeyOf, type ObjectRecord } from './record.js';
import { ALICE, manifest, startRig } from './testing/rig.js';

const BOB = { name: 'bob', groups: ['ops'] };
const configMap = (content?: JsonObject) => manifest('v1/ConfigMap', 'a', content);

it('credits the last writer of content, not of a finalizer', async () => {
  const { objects, cache } = await startRig();
  const key = recordKeyOf(await objects.create(configMap(), ALICE));
  await objects.edit(key, BOB, (object) => withValueAt(object, ['metadata', 'finalizers'], ['x.io/a']));
  expect(cache.get(key)?.value).toMatchObject({ writer: ALICE, object: { metadata: { generation: 1 } } });
  await objects.edit(key, BOB, (object) => ({ ...object, data: { a: 'b' } }));
  expect(cache.get(key)?.value).toMatchObject({ creator: ALICE, writer: BOB, object: { metadata: { generation: 2 } } });
});

it('writes an observation only if it is new and of the same object', async () => {
  const { objects, cache } = await startRig();
  const object = await objects.create(manifest('v1/ResourceQuota', 'a'), ALICE);
  const [key, uid] = [recordKeyOf(object), object.metadata.uid!];
  await objects.observe(key, uid, () => ({ status: { used: { pods: '1' } } }));
  const record = cache.get<ObjectRecord>(key)!;
  await objects.observe(key, uid, () => ({ status: { used: { pods: '1' } } }));
  await objects.observe(key, 'other', () => ({ status: { used: { pods: '2' } } }));
  expect(cache.get(key)).toBe(record);
  expect(objects.show(record)).toMatchObject({
    status: { used: { pods: '1' } },
    metadata: { resourceVersion: String(record.revision) },
  });
  expect(objects.show(record)).toBe(objects.show(record));
});

it('stores what admission returns, and reveals what it does not store', async () => {
  const { objects, cache } = await startRig({
    ConfigMap: {
      admit: ({ operation, object }) => {
        if (operation === 'delete') throw forbidden('it stays');
        return {
          object: { ...object, data: { a: 'b' } },
          notes: { n: 1 },
          reveal: (shown) => ({ ...shown, once: true }),
        };
      },
    },
  });
  const created = await objects.create(configMap(), ALICE);
  expect(created).toMatchObject({ once: true, metadata: { generation: 1 } });
  await expect(objects.delete(recordKeyOf(created), ALICE)).rejects.toThrow('it stays');
  const { value } = cache.get<ObjectRecord>(recordKeyOf(created))!;
  expect([value.notes, value.object.data, value.object.once]).toEqual([{ n: 1 }, { a: 'b' }, undefined]);
});

it('previews an apply in a namespace that does not exist, and writes nothing', async () => {
  const { objects, cache } = await startRig();
  const { revision } = cache;
  const { key, record } = await objects.preview(configMap({ metadata: { namespace: 'new' }, data: { a: 'b' } }), BOB);
  expect([key, record.object.data, record.writer, cache.revision]).toEqual([
    'objects:ConfigMap/new/a',
    { a: 'b' },
    BOB,
    revision,
  ]);
});

function definition(plural: string, kind: string, spec: JsonObject, group = 'x.io') {
  const versions = [
    { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object', properties: { spec } } } },
  ];
  return manifest('apiextensions.k8s.io/v1/CustomResourceDefinition', `${plural}.${group}`, {
    metadata: { annotations: { 'api-approved.kubernetes.io': 'unapproved' } },
    spec: { group, scope: 'Cluster', names: { plural, kind }, versions },
  });
}

it('refuses a definition whose kind is taken', async () => {
  const { objects } = await startRig();
  const any = { type: 'string' };
  await objects.create(definition('things', 'Thing', any), ALICE);
  await expect(objects.create(definition('others', 'Thing', any), ALICE)).rejects.toThrow('is in use by things.x.io');
  await expect(objects.create(definition('leases', 'Loan', any, 'coordination.k8s.io'), ALICE)).rejects.toThrow(
    'serves this kind itself',
  );
});

it('lets an object that a tightened schema would refuse be changed elsewhere', async () => {
  const { objects } = await startRig();
  const crd = await objects.create(definition('things', 'Thing', { type: 'integer' }), ALICE);
  const key = recordKeyOf(await objects.create(manifest('x.io/v1/Thing', 'a', { spec: 5 }), ALICE));
  await objects.edit(recordKeyOf(crd), ALICE, () => definition('things', 'Thing', { type: 'integer', maximum: 1 }));
  await objects.edit(key, ALICE, (object) => withValueAt(object, ['metadata', 'labels'], { a: 'b' }));
  await expect(objects.edit(key, ALICE, (object) => ({ ...object, spec: 6 }))).rejects.toMatchObject({ code: 422 });
});
