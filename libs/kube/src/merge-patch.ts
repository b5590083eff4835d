import { objectOrEmpty, ownField, withEdits, type Edits } from './json.js';
import { isJsonObject, type Json } from './object.js';

/** RFC 7386. The result shares what is unchanged with `doc`. */
export function mergePatch(doc: Json, patch: Json): Json {
  if (!isJsonObject(patch)) return patch;
  const target = objectOrEmpty(doc);
  const edits: Edits = new Map();
  for (const key of Object.keys(patch)) {
    const [before, value] = [ownField(target, key), patch[key]];
    if (value === undefined) continue;
    const after = value === null ? undefined : mergePatch(before ?? null, value);
    if (after !== before) edits.set(key, after);
  }
  return withEdits(target, edits);
}
