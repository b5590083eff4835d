import { ANNOTATION, parseKey, type ObjectKey, type PlannedChange } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import { isJsonObject, jsonEqual, objectOrEmpty, ownField, type KubeObject } from '@umbra/kube';
import type { Intent } from '../orders/intent.js';

const contentOf = (intent: Intent | undefined): KubeObject | undefined =>
  intent?.action === 'apply' || intent?.action === 'hold' ? intent.rendered?.object : undefined;
const isWanted = (intent: Intent | undefined): boolean =>
  intent?.action === 'apply' || (intent?.action === 'hold' && intent.wanted);

/** Shows which of a Secret's values change, and none of them. */
function masked(object: KubeObject | undefined, other: KubeObject | undefined, mark: string): KubeObject | undefined {
  if (object?.kind !== 'Secret' || !isJsonObject(object.data)) return object;
  const mask = ([key, value]: [string, unknown]): [string, string] => [
    key,
    !other || ownField(objectOrEmpty(other.data), key) === value ? '***' : `*** (${mark})`,
  ];
  return { ...object, data: Object.fromEntries(Object.entries(object.data).map(mask)) };
}

/** What a cluster would see of one object, given the ruling on it today and the ruling that would be. */
export function changeOf(key: ObjectKey, was: Intent | undefined, will: Intent | undefined): PlannedChange | undefined {
  const [before, after] = [contentOf(was), contentOf(will)];
  const note = will?.action === 'hold' ? will.message : undefined;
  const shown = { object: key, before: masked(before, after, 'before'), after: masked(after, before, 'after'), note };
  if (!isWanted(will)) {
    if (!isWanted(was)) return undefined;
    const policy = will?.action === 'remove' ? will.onRemove : before?.metadata.annotations?.[ANNOTATION.onRemove];
    const stays = !will || policy === 'Keep' || (policy !== 'Delete' && traitsOf(parseKey(key).groupKind).holdsData);
    return { ...shown, action: stays ? 'Keep' : 'Remove' };
  }
  if (!after) return was?.action === 'hold' && was.message === note ? undefined : { object: key, action: 'Hold', note };
  return jsonEqual(before, after) ? undefined : { ...shown, action: isWanted(was) ? 'Update' : 'Create' };
}
