import { objectOrEmpty, ownField, removeField, setField } from './json.js';
import { isJsonObject, type Json } from './object.js';

/** RFC 7386. The result shares what is unchanged with `doc`. */
export function mergePatch(doc: Json, patch: Json): Json {
  if (!isJsonObject(patch)) return patch;
  const merged = { ...objectOrEmpty(doc) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) removeField(merged, key);
    else if (value !== undefined) setField(merged, key, mergePatch(ownField(merged, key) ?? null, value));
  }
  return merged;
}
