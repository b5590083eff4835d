import { formatPath, isJsonObject, jsonEqual, valueAt, type Json, type KubeObject } from '@umbra/kube';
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
  const visit = (value: Json | undefined, path: string[]): Json | undefined => {
    const kept = valueAt(stored, path);
    if (value === undefined || value === kept) return value;
    if (kept === undefined && strategy.reflects?.(path)) {
      if (!jsonEqual(value, valueAt(shown, path))) {
        warn(`${formatPath(path)} was not stored: each cluster fills it in, and an update cannot add it to a template`);
      }
      return undefined;
    }
    if (!isJsonObject(value)) return value;
    const members = Object.entries(value);
    const left = members
      .map(([key, member]) => [key, visit(member, [...path, key])] as const)
      .filter(([, member]) => member !== undefined);
    return kept === undefined && members.length > 0 && left.length === 0 ? undefined : Object.fromEntries(left);
  };
  return visit(next, []) as KubeObject;
}
