import type { Admission, Write } from '@umbra/apiserver';
import { jsonEqual, timestamp, withValueAt } from '@umbra/kube';
import { MAX_VALUE_BYTES } from '@umbra/store';
import { historyOf, MAX_PACKED_BYTES } from './notes.js';
import { podTemplateOf } from './pod-template.js';
import { nextHistory, REVISION_ANNOTATION } from './versions.js';

/** Left free in a record for what is not measured here: its status, its current version and the marks of a deletion. */
const RESERVED_BYTES = 64 * 1024;

/** The bytes that former versions may take. The workload itself always comes first. */
function roomIn({ object, user, previous }: Write): number {
  const taken = Buffer.byteLength(JSON.stringify([object, user, previous?.creator, previous?.writer]));
  return Math.min(MAX_PACKED_BYTES, MAX_VALUE_BYTES - RESERVED_BYTES - taken);
}

/** Notes a workload's history in the write that changes it. A workload that is at its first version has no notes. */
export function recordHistory(write: Write): Admission | undefined {
  const { operation, object, previous } = write;
  if (operation === 'delete') return undefined;
  const history = nextHistory(previous, object, { now: timestamp(), room: () => roomIn(write) });
  return jsonEqual(history, historyOf(previous ?? { object })) ? undefined : { notes: { history } };
}

/**
 * A Deployment that is made from an export carries the revision annotation of the original. If it were stored, it would
 * be sent to clusters, which keep their own, and would hide the hub's. Earlier releases did store it, so it is also
 * dropped when the pod template changes, which is when the hub's number moves on.
 */
export function dropRevisionAnnotation(write: Write): Admission | undefined {
  const { [REVISION_ANNOTATION]: number, ...others } = write.object.metadata.annotations ?? {};
  if (number === undefined) return undefined;
  if (write.previous && jsonEqual(podTemplateOf(write.previous.object), podTemplateOf(write.object))) return undefined;
  write.warn(`the annotation ${REVISION_ANNOTATION} was not stored: the hub and each cluster keep their own`);
  const annotations = Object.keys(others).length > 0 ? others : undefined;
  return { object: withValueAt(write.object, ['metadata', 'annotations'], annotations) };
}
