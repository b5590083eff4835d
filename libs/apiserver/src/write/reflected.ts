import {
  formatPath,
  isJsonObject,
  jsonEqual,
  objectOrEmpty,
  ownField,
  valueAt,
  withEdits,
  type Edits,
  type Json,
  type KubeObject,
} from '@umbra/kube';
import type { Strategy } from '../strategy.js';

type Before = { stored: KubeObject; shown: KubeObject };

/** Drops the fields that clusters fill in, so that one cluster's choice is not sent to the others. */
export function withoutReflected(
  next: KubeObject,
  { stored, shown }: Before,
  strategy: Strategy,
  warn: (text: string) => void,
): KubeObject {
  if (!strategy.reflects) return next;
  const visit = (value: Json | undefined, kept: Json | undefined, path: string[]): Json | undefined => {
    if (kept === undefined && strategy.reflects?.(path)) {
      if (!jsonEqual(value, valueAt(shown, path))) {
        warn(`${formatPath(path)} was not stored: each cluster fills it in, and an update cannot add it to a template`);
      }
      return undefined;
    }
    if (!isJsonObject(value)) return value;
    const [keys, before] = [Object.keys(value), objectOrEmpty(kept)];
    const edits: Edits = new Map();
    let dropped = 0;
    for (const key of keys) {
      const [member, old] = [value[key], ownField(before, key)];
      const isPlain = member === undefined || member === old || (old !== undefined && !isJsonObject(member));
      const left = isPlain ? member : visit(member, old, [...path, key]);
      if (left === undefined) dropped++;
      if (left === undefined || left !== member) edits.set(key, left);
    }
    return kept === undefined && dropped > 0 && dropped === keys.length ? undefined : withEdits(value, edits, keys);
  };
  return visit(next, stored, []) as KubeObject;
}
