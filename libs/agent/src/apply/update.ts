import { repeatsIn } from '@umbra/interpreter';
import { conflict, valueAt, type KubeObject } from '@umbra/kube';
import { crossesZero, leaveToCluster, mayHaveClusterFields, withNote } from '../fields/cluster-fields.js';
import { inheritanceOf } from '../fields/inheritance.js';
import { entriesOf, fieldsOf, stepsTo } from '../fields/managed-fields.js';
import { withoutRepeats, withRepeats } from '../fields/repeats.js';
import { takeOver } from '../fields/takeover.js';
import { excludedFields } from '../fields/unions.js';
import { marksFor } from './create.js';
import { marked, type Seen } from './ownership.js';
import type { ApplyOrder, Writes } from './writes.js';

export type UpdateOptions = {
  /** The object is not Umbra's yet. */
  adopting?: boolean;
  /** The caller needs `before`. */
  compare?: boolean;
  dryRun?: boolean;
};

/** `before` is there if the object was read first. */
export type Updated = { before?: KubeObject; after: KubeObject };

const withMetadata = (object: KubeObject, metadata: Partial<KubeObject['metadata']>): KubeObject => ({
  ...object,
  metadata: { ...object.metadata, ...metadata },
});

/** Most edits are one apply. The others depend on who owns what, which the agent does not keep in memory. */
function isPlain(ordered: KubeObject, current: Seen, replicasPath: string[] | undefined): boolean {
  return (
    !current.shared &&
    !mayHaveClusterFields(ordered) &&
    !(replicasPath && valueAt(ordered, replicasPath) !== valueAt(current.object, replicasPath)) &&
    excludedFields(ordered, current.object).length === 0 &&
    repeatsIn(ordered).length === 0
  );
}

/** Server-side apply refuses a repeated key. So a dry run merges the rest, and the result is written with the repeats. */
async function send(object: KubeObject, writes: Writes, dryRun: boolean): Promise<KubeObject> {
  const lists = repeatsIn(object);
  if (lists.length === 0) return writes.apply(object, { dryRun });
  const merged = await writes.apply(withoutRepeats(object, lists), { dryRun: true });
  return writes.update(withRepeats(merged, object, lists), { dryRun });
}

/** Changes this very object to what `kubectl apply` would make of it. If it has been replaced, that is a 409 or a 422. */
export async function update(
  order: ApplyOrder,
  current: Seen,
  { writes, adopting = false, compare = false, dryRun = false }: UpdateOptions & { writes: Writes },
): Promise<Updated> {
  const { uid } = current.object.metadata;
  const replicasPath = writes.replicasPath(order.object);
  const ordered = withNote(order.object, replicasPath);
  const marks = marksFor(order, current.adopted || adopting);
  if (!adopting && !compare && isPlain(ordered, current, replicasPath))
    return { after: await writes.apply(withMetadata(marked(ordered, marks), { uid }), { dryRun }) };

  const before = await writes.get(order);
  if (!before || before.metadata.uid !== uid) throw conflict('the object was deleted while it was being applied');
  const isAutoscaled =
    replicasPath &&
    valueAt(ordered, replicasPath) !== valueAt(before, replicasPath) &&
    !crossesZero(ordered, before, replicasPath) &&
    (await writes.isAutoscaled(ordered));
  const inheritance = adopting ? inheritanceOf(before) : undefined;
  const more = isAutoscaled ? [replicasPath] : [];
  const { object, ceded, copies } = leaveToCluster(ordered, before, { inherited: inheritance?.authored, more });

  const all = fieldsOf(entriesOf(before));
  const excluded = excludedFields(object, before)
    .map((trail) => stepsTo(trail, all))
    .filter((steps) => steps !== undefined);
  const managedFields = dryRun ? undefined : takeOver(before, { inheritance, excluded, ceded });
  let { resourceVersion } = before.metadata;
  if (managedFields)
    ({ resourceVersion } = (await writes.patch(before, { metadata: { resourceVersion, managedFields } })).metadata);
  const preconditions = copies ? { uid, resourceVersion } : { uid };
  return { before, after: await send(withMetadata(marked(object, marks), preconditions), writes, dryRun) };
}
