import { parseKey, type RevisionDiff } from '@umbra/api';
import { withValueAt, type KubeObject, type User } from '@umbra/kube';
import { feedKeyOf, notesOf } from '../index/override-record.js';
import { maskedPair, maskSpec } from '../plan/masking.js';
import type { DeliveryState } from '../state.js';
import { changeIn } from './cut.js';
import { parsePartId, type Part, type PartId } from './parts.js';

/** A reply has no more objects once they come to this. */
const MAX_DIFF_CHARS = 8 * 1024 * 1024;

/** An override of a Secret shows which patches it has, and none of their values. Nor is one shown that comes from a Secret. */
function shown(id: PartId, part: Part | undefined): KubeObject | undefined {
  if (part?.type === 'template') return withValueAt(part.object, ['metadata', 'uid'], undefined);
  if (part?.type !== 'override') return undefined;
  const object = withValueAt(part.override.object, ['metadata', 'uid'], undefined);
  const spec = notesOf(part.override).versions.at(-1)?.spec ?? {};
  const keys = [parsePartId(id).key, feedKeyOf(object, spec)];
  if (keys.some((key) => key && parseKey(key).groupKind === 'Secret')) return { ...object, spec: maskSpec(spec) };
  const overrides = spec.overrides?.map((patch) => (patch.valueFrom ? { ...patch, value: undefined } : patch));
  return { ...object, spec: { ...spec, overrides } };
}

/** How a Revision differs from the one before, as far as `user` may know. */
export function revisionDiff(
  { index, rights }: DeliveryState,
  { sourceId, number }: { sourceId: string; number: number },
  user: User,
): RevisionDiff {
  const history = index.histories.of(sourceId);
  const diff: RevisionDiff = { changes: [], omitted: 0 };
  let chars = 0;
  for (const id of [...history.writtenFor(number)].sort()) {
    const change = changeIn(id, history.at(id, number));
    if (!change) continue;
    if (chars > MAX_DIFF_CHARS || !rights.mayRead(user, change.object)) {
      diff.omitted++;
      continue;
    }
    const [before, after] = maskedPair(shown(id, history.at(id, number - 1)), shown(id, history.at(id, number)));
    chars += JSON.stringify([before, after]).length;
    diff.changes.push({ ...change, before, after });
  }
  return diff;
}
