import type { Admission, Write } from '@umbra/apiserver';
import { authoredPart } from '@umbra/interpreter';
import { atOnce, trackUpdate, withValueAt, type Kind, type KubeObject } from '@umbra/kube';

/** Stands for this step while field ownership is worked out. It is never stored. */
const MANAGER = 'umbra-admission';

/** Takes the dropped fields out of `managedFields`, where the write has already been given them. */
function disowning(sent: KubeObject, kept: KubeObject, { schema }: Kind): KubeObject {
  const { managedFields } = atOnce(trackUpdate(sent, kept, { manager: MANAGER, schema })).metadata;
  const entries = managedFields?.filter(({ manager }) => manager !== MANAGER);
  return withValueAt(kept, ['metadata', 'managedFields'], entries?.length ? entries : undefined);
}

/**
 * Makes a manifest that was exported from one cluster fit for any other. It runs on a delete too, to free a template
 * that an earlier release stored with a cluster's finalizer.
 */
export function dropClusterWritten(write: Write): Admission | undefined {
  if (write.subresource) return undefined;
  const { object, dropped, doubtful } = authoredPart(write.object, write.previous?.object, write.sentMetadata);
  const notes = [
    dropped.length > 0 && `not stored, because each cluster writes its own: ${dropped.join(', ')}`,
    doubtful.length > 0 &&
      `stored, but perhaps chosen by the cluster that this was exported from: ${doubtful.join(', ')} (remove them, or export with --show-managed-fields so that the hub can tell)`,
  ].filter(Boolean);
  if (notes.length > 0 && write.operation !== 'delete') write.warn(notes.join('; '));
  return dropped.length > 0 ? { object: disowning(write.object, object, write.kind) } : undefined;
}
