import { withValueAt, type JsonObject, type KubeObject } from '@umbra/kube';
import { beforeEach, expect, it } from 'vitest';
import { recordKeyOf, type ObjectRecord } from '../record.js';
import { ALICE, manifest, startRig, type Rig } from '../testing/rig.js';
import { collectGarbage } from './collector.js';

const HOLD = { finalizers: ['x.io/hold'] };

let rig: Rig;

beforeEach(async () => {
  rig = await startRig();
});

const collect = () => collectGarbage(rig, rig.signal);
const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }: KubeObject) => ({
  apiVersion,
  kind,
  name,
  uid,
  blockOwnerDeletion: true,
});
const create = (name: string, owners: KubeObject[] = [], metadata: JsonObject = {}) =>
  rig.objects.create(
    manifest('v1/ConfigMap', name, { metadata: { ownerReferences: owners.map(referenceTo), ...metadata } }),
    ALICE,
  );
const stored = (object: KubeObject) => rig.cache.get<ObjectRecord>(recordKeyOf(object))?.value.object.metadata;
const gone = (object: KubeObject) => expect.poll(() => stored(object), { timeout: 20_000 }).toBeUndefined();
const marked = (object: KubeObject) =>
  expect.poll(() => stored(object)?.deletionTimestamp, { timeout: 20_000 }).toBeDefined();
const setMetadata = (object: KubeObject, field: string, value: JsonObject[]) =>
  rig.objects.edit(recordKeyOf(object), ALICE, (current) => withValueAt(current, ['metadata', field], value));

it('deletes the descendants of an owner that went while it was not running', async () => {
  const owner = await create('owner');
  const grandchild = await create('grandchild', [await create('child', [owner])]);
  await rig.objects.delete(recordKeyOf(owner), ALICE);
  await create('owner');
  collect();
  await gone(grandchild);
});

it('keeps a dependent that has another owner, or one of a kind that is not served', async () => {
  collect();
  const [first, second] = [await create('first'), await create('second')];
  const foreign = await create('foreign', [manifest('x.io/v1/Thing', 'a', { metadata: { uid: '1' } })]);
  const shared = await create('shared', [first, second]);
  await rig.objects.delete(recordKeyOf(first), ALICE);
  await expect.poll(() => stored(shared)?.ownerReferences, { timeout: 20_000 }).toEqual([referenceTo(second)]);
  expect(stored(foreign)).toBeDefined();
});

it('orphans dependents when asked to', async () => {
  collect();
  const owner = await create('owner');
  const child = await create('child', [owner]);
  await rig.objects.delete(recordKeyOf(owner), ALICE, { propagationPolicy: 'Orphan' });
  await gone(owner);
  expect(stored(child)).toMatchObject({ name: 'child' });
  expect(stored(child)?.ownerReferences).toBeUndefined();
});

it('holds an owner in the foreground until its last descendant has gone', async () => {
  collect();
  const owner = await create('owner');
  const grandchild = await create('grandchild', [await create('child', [owner])], HOLD);
  await rig.objects.delete(recordKeyOf(owner), ALICE, { propagationPolicy: 'Foreground' });
  await marked(grandchild);
  expect(stored(owner)).toBeDefined();
  await setMetadata(grandchild, 'finalizers', []);
  await gone(owner);
});

it('ends a foreground deletion of objects that own each other', async () => {
  collect();
  const first = await create('first');
  const second = await create('second', [first]);
  await setMetadata(first, 'ownerReferences', [referenceTo(second)]);
  await rig.objects.delete(recordKeyOf(first), ALICE, { propagationPolicy: 'Foreground' });
  await Promise.all([gone(first), gone(second)]);
});

it('empties a namespace, admits nothing new meanwhile, and leaves others alone', async () => {
  collect();
  const namespace = await rig.objects.create(manifest('v1/Namespace', 'old'), ALICE);
  const [held, outside] = [await create('held', [], { namespace: 'old', ...HOLD }), await create('held')];
  const many = await Promise.all(
    Array.from({ length: 200 }, (_, index) => create(`m${index}`, [], { namespace: 'old' })),
  );
  await rig.objects.delete(recordKeyOf(namespace), ALICE);
  await Promise.all([marked(held), ...many.map(gone)]);
  await expect(create('late', [], { namespace: 'old' })).rejects.toMatchObject({ code: 403 });
  await setMetadata(held, 'finalizers', []);
  await gone(namespace);
  expect(stored(outside)).toBeDefined();
});
