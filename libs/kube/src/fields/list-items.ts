import { canonicalJson, objectOrEmpty, ownField } from '../json.js';
import type { Json } from '../object.js';
import type { Schema } from '../schema.js';

/** What identifies an item of a set or a keyed list, as `managedFields` spells it. An absent key has its default. */
export function itemKey(item: Json, list: Schema): string {
  if (list.listType !== 'map') return `v:${canonicalJson(item)}`;
  const keys = (list.listKeys ?? []).map((key): [string, Json | undefined] => [
    key,
    ownField(objectOrEmpty(item), key) ?? list.items?.properties?.get(key)?.default,
  ]);
  return `k:${canonicalJson(Object.fromEntries(keys))}`;
}

/** A list's items by key. Built-in kinds allow a key to repeat, as in two variables of one name. */
export function groupItems(items: readonly Json[], list: Schema): Map<string, Json[]> {
  const groups = new Map<string, Json[]>();
  for (const item of items) {
    const key = itemKey(item, list);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
