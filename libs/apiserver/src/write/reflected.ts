import { formatPath, isJsonObject, jsonEqual, valueAt, withValueAt, type Json, type KubeObject } from '@umbra/kube';
import type { Behaviour } from '../behaviour.js';

type Before = { stored: KubeObject; shown: KubeObject };

/** Drops the fields that clusters fill in, so that one cluster's choice is not sent to the others. */
export function withoutReflected(
  next: KubeObject,
  { stored, shown }: Before,
  behaviour: Behaviour,
  warn: (text: string) => void,
): KubeObject {
  if (!behaviour.reflects) return next;
  let result = next;
  const visit = (value: Json | undefined, path: string[]): void => {
    const kept = valueAt(stored, path);
    if (value === undefined || value === kept) return;
    if (kept === undefined && behaviour.reflects?.(path)) {
      result = withValueAt(result, path, undefined);
      if (!jsonEqual(value, valueAt(shown, path))) {
        warn(`${formatPath(path)} was not stored: each cluster fills it in, and an update cannot add it to a template`);
      }
    } else if (isJsonObject(value)) {
      for (const [key, member] of Object.entries(value)) visit(member, [...path, key]);
      const emptied = Object.keys(value).length > 0 && jsonEqual(valueAt(result, path), {});
      if (kept === undefined && emptied) result = withValueAt(result, path, undefined);
    }
  };
  visit(next, []);
  return result;
}
