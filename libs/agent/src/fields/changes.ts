import { fieldDifference, isJsonObject, jsonEqual, type Json, type KubeObject } from '@umbra/kube';
import { entriesOf, fieldsOf, isOwnEntry } from './managed-fields.js';

const BOOKKEEPING = new Set(['metadata.generation', 'metadata.resourceVersion', 'metadata.managedFields', 'status']);

/** The paths, never the values, at which two objects differ. */
export function changedPaths(before: Json | undefined, after: Json | undefined, path = ''): string[] {
  if (BOOKKEEPING.has(path) || jsonEqual(before, after)) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length)
    return before.flatMap((item, at) => changedPaths(item, after[at], `${path}[${at}]`));
  if (!isJsonObject(before) || !isJsonObject(after)) return [path.slice(0, 128)];
  return Object.keys({ ...before, ...after }).flatMap((key) =>
    changedPaths(before[key], after[key], path ? `${path}.${key}` : key),
  );
}

/** The field managers from whom a write of Umbra's took a field. */
export function overruledManagers(before: KubeObject, after: KubeObject): string[] {
  const heldBy = (object: KubeObject, name: string): ReturnType<typeof fieldsOf> =>
    fieldsOf(entriesOf(object).filter((entry) => entry.manager === name && !isOwnEntry(entry)));
  const names = new Set(entriesOf(before).map(({ manager = '' }) => manager));
  return [...names].filter((name) => fieldDifference(heldBy(before, name), heldBy(after, name)));
}
