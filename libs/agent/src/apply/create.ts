import { LABEL } from '@umbra/api';
import { repeatsIn } from '@umbra/interpreter';
import { groupKindOf, hasCode, valueAt, withValueAt, type KubeObject, type Labels } from '@umbra/kube';
import { withNote } from '../fields/cluster-fields.js';
import { kindFields } from '../fields/kinds.js';
import { MANAGER } from '../fields/managed-fields.js';
import { marked, type Marks } from './ownership.js';
import type { ApplyOrder, Writes } from './writes.js';

const LABELS = ['metadata', 'labels'];
const POD_LABELS = ['spec', 'template', ...LABELS];

export function marksFor({ object, templateUid }: ApplyOrder, adopted: boolean): Marks {
  return { adopted, templateUid: kindFields(groupKindOf(object)).runsOnce ? templateUid : undefined };
}

/** An API server ignores a resourceVersion when an apply creates, and refuses a stale one when it updates. */
const onlyIfAbsent = (object: KubeObject): KubeObject => withValueAt(object, ['metadata', 'resourceVersion'], '1');

async function createNamespace(name: string, labels: Labels | undefined, writes: Writes): Promise<void> {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } };
  await writes
    .apply(onlyIfAbsent(marked(namespace, { adopted: false, templateUid: undefined })))
    .catch((raced: unknown) => {
      if (!hasCode(raced, 409)) throw raced;
    });
}

/** Whether the cluster would have given the object its pod template's labels, but for the one that Umbra added. */
export function lacksLabels(object: KubeObject): boolean {
  const isBare = Object.keys(object.metadata.labels ?? {}).every((name) => name === LABEL.managed);
  return isBare && kindFields(groupKindOf(object)).inheritsLabels === true;
}

/** The cluster has added labels to the pod template by now. They go under a manager that later applies leave alone. */
export function inheritLabels(created: KubeObject, writes: Writes): Promise<KubeObject> {
  const { apiVersion, kind, metadata } = created;
  const identity = {
    apiVersion,
    kind,
    metadata: { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
  };
  return (
    writes
      .apply(withValueAt(identity, LABELS, valueAt(created, POD_LABELS)), { fieldManager: MANAGER.defaults })
      // The object exists, and its receipt matters more than these labels do.
      .catch(() => created)
  );
}

/** Creates the ordered object, and its Namespace if need be. If the object is already there, that is a 409. */
export async function create(order: ApplyOrder, writes: Writes): Promise<KubeObject> {
  const { namespace } = order.object.metadata;
  const inherits = lacksLabels(order.object);
  const labelled = inherits ? withValueAt(order.object, LABELS, valueAt(order.object, POD_LABELS)) : order.object;
  const object = marked(withNote(labelled, writes.replicasPath(labelled)), marksFor(order, false));
  const send = (): Promise<KubeObject> =>
    repeatsIn(object).length > 0 ? writes.create(object) : writes.apply(onlyIfAbsent(object));
  const created = await send().catch(async (error: unknown) => {
    if (!namespace || !hasCode(error, 404) || error.details?.kind !== 'namespaces') throw error;
    await createNamespace(namespace, order.namespaceLabels, writes);
    return send();
  });
  return inherits ? inheritLabels(created, writes) : created;
}
