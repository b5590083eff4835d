import type { RepeatableList } from '@umbra/interpreter';
import { arrayOrEmpty, type KubeObject } from '@umbra/kube';
import { rewriteAt } from './places.js';

/** The object with only the last item of each key, which is all that server-side apply takes. */
export function withoutRepeats(object: KubeObject, lists: readonly RepeatableList[]): KubeObject {
  return lists.reduce(
    (result, list) =>
      rewriteAt({ ordered: result, live: result }, list.path.split('.'), ({ ordered }) =>
        Array.isArray(ordered) ? [...new Map(ordered.map((item) => [list.keyOf(item), item])).values()] : ordered,
      ),
    object,
  );
}

/** Puts the ordered lists back into the result of applying `withoutRepeats`. Items that the cluster added follow them. */
export function withRepeats(applied: KubeObject, object: KubeObject, lists: readonly RepeatableList[]): KubeObject {
  return lists.reduce(
    (result, list) =>
      rewriteAt({ ordered: result, live: object }, list.path.split('.'), ({ ordered: merged, live: wanted }) => {
        if (!Array.isArray(wanted)) return merged;
        const keys = new Set(wanted.map((item) => list.keyOf(item)));
        return [...wanted, ...arrayOrEmpty(merged).filter((item) => !keys.has(list.keyOf(item)))];
      }),
    applied,
  );
}
