import { arrayOrEmpty, objectOrEmpty, ownField, withEdits, type Edits } from '../json.js';
import type { Json, JsonObject } from '../object.js';
import { fieldSchema, type Schema } from '../schema.js';
import { badRequest } from '../status.js';
import { isGranular } from './compare.js';
import { isMember, type FieldSet } from './field-set.js';
import { groupItems, itemKey } from './list-items.js';

/** Applied items come in their applied order. Others keep their place among the items that both lists have. */
function mergeList(live: Json[], applied: Json[], schema: Schema, path: string): Json[] {
  const wanted = groupItems(applied, schema);
  const existing = groupItems(live, schema);
  const queue = live.map((item) => ({ item, key: itemKey(item, schema) }));
  const shared = [...wanted.keys()].filter((key) => existing.has(key));
  const merged: Json[] = [];
  let [at, nextShared] = [0, 0];
  for (const [key, [item = null, repeat]] of wanted) {
    if (repeat !== undefined) throw badRequest(`${path}: duplicate entries for key ${key.slice(2)}`);
    for (let next = queue[at]; next && next.key !== shared[nextShared]; next = queue[++at]) {
      if (!wanted.has(next.key)) merged.push(next.item);
    }
    const twins = existing.get(key);
    merged.push(merge(twins?.length === 1 ? twins[0] : undefined, item, schema.items, `${path}[${key.slice(2)}]`));
    if (queue[at]?.key === key) at++;
    if (twins) nextShared++;
  }
  return merged.concat(queue.slice(at).flatMap(({ item, key }) => (wanted.has(key) ? [] : [item])));
}

function merge(live: Json | undefined, applied: Json, schema: Schema | undefined, path: string): Json {
  if (!isGranular(applied, schema)) return applied;
  if (Array.isArray(applied) && schema) return mergeList(arrayOrEmpty(live), applied, schema, path);
  const [target, given] = [objectOrEmpty(live), objectOrEmpty(applied)];
  const edits: Edits = new Map();
  for (const key of Object.keys(given)) {
    const [before, value] = [ownField(target, key), given[key]];
    if (value === undefined) continue;
    const after = typeof value === 'object' ? merge(before, value, fieldSchema(schema, key), `${path}.${key}`) : value;
    if (after !== before) edits.set(key, after);
  }
  return withEdits(target, edits);
}

/** Lays an applied configuration over a live object, removing nothing. */
export function mergeApplied(live: JsonObject, applied: JsonObject, schema: Schema): JsonObject {
  return objectOrEmpty(merge(live, applied, schema, ''));
}

/** Removes what is in `released` and not in `held`. To hold anything inside a declared field is to hold the field. */
export function prune(value: Json, released: FieldSet, held: FieldSet, schema: Schema | undefined): Json {
  if (!released || !isGranular(value, schema)) return value;
  const pruneChild = (
    child: Json,
    step: string,
    childSchema: Schema | undefined,
    declared: boolean,
  ): Json | undefined => {
    const [gone, kept] = [released[step], held?.[step]];
    const covers = (set: FieldSet): boolean => (declared ? set !== undefined : isMember(set));
    return covers(gone) && !covers(kept) ? undefined : prune(child, gone, kept, childSchema);
  };
  if (Array.isArray(value) && schema) {
    return value
      .map((item) => pruneChild(item, itemKey(item, schema), schema.items, false))
      .filter((item) => item !== undefined);
  }
  const object = objectOrEmpty(value);
  const edits: Edits = new Map();
  for (const step of Object.keys(released)) {
    if (!step.startsWith('f:')) continue;
    const key = step.slice(2);
    const child = ownField(object, key);
    if (child === undefined) continue;
    const left = pruneChild(child, step, fieldSchema(schema, key), schema?.properties?.has(key) ?? false);
    if (left !== child) edits.set(key, left);
  }
  return withEdits(object, edits);
}
