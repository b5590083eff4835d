import { groupItems, itemKey } from './fields/list-items.js';
import { mapItems, objectOrEmpty, ownField, setField, withEdits, type Edits } from './json.js';
import { isJsonObject, jsonEqual, type Json, type JsonObject } from './object.js';
import { fieldSchema, isTextMap, type Schema } from './schema.js';

const declared = new WeakMap<Map<string, Schema>, JsonObject>();

function declaredDefaults({ properties }: Schema): JsonObject | undefined {
  if (!properties) return undefined;
  let defaults = declared.get(properties);
  if (!defaults) {
    defaults = {};
    for (const [key, field] of properties) if (field.default !== undefined) setField(defaults, key, field.default);
    declared.set(properties, defaults);
  }
  return defaults;
}

/** The defaults from a type's rules, and from the rules of the types around it. */
function ruledDefaults(value: JsonObject, schema: Schema, outer: Json | undefined): JsonObject | undefined {
  const own = schema.rules?.defaults?.(value);
  return isJsonObject(outer) && !schema.atomic ? { ...own, ...outer } : own;
}

function fill(value: Json, schema: Schema | undefined, outer?: Json): Json {
  if (!schema || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return mapItems(value, (item) => fill(item, schema.items));
  const ruled = ruledDefaults(value, schema, outer);
  if (!ruled && isTextMap(schema)) return value;
  let filled = value;
  const set = (key: string, member: Json): void =>
    setField(filled === value ? (filled = { ...value }) : filled, key, member);
  for (const defaults of [ruled, declaredDefaults(schema)]) {
    for (const key in defaults) {
      const fallback = defaults[key];
      if (fallback !== undefined && ownField(filled, key) === undefined) set(key, fallback);
    }
  }
  for (const key in filled) {
    const member = filled[key];
    if (typeof member !== 'object') continue;
    const next = fill(member, fieldSchema(schema, key), ownField(ruled, key));
    if (next !== member) set(key, next);
  }
  return filled;
}

/** The object with the defaults that a read shows. It shares whatever needs none. */
export function withDefaults<T extends JsonObject>(object: T, schema: Schema): T {
  return fill(object, schema) as T;
}

function strip(value: Json, stored: Json | undefined, schema: Schema | undefined, outer?: Json): Json {
  if (!schema || typeof value !== 'object' || value === null || value === stored) return value;
  if (Array.isArray(value)) {
    const before = Array.isArray(stored) ? stored : [];
    const byKey = schema.listType === 'map' && groupItems(before, schema);
    return mapItems(value, (item, at) =>
      strip(item, byKey ? byKey.get(itemKey(item, schema))?.shift() : before[at], schema.items),
    );
  }
  const ruled = ruledDefaults(value, schema, outer);
  if (!ruled && isTextMap(schema)) return value;
  const keys = Object.keys(value);
  const edits: Edits = new Map();
  for (const key of keys) {
    const member = value[key];
    if (member === undefined) continue;
    const field = fieldSchema(schema, key);
    const kept = ownField(objectOrEmpty(stored), key);
    const inner = ownField(ruled, key);
    const fallback = inner ?? ownField(declaredDefaults(schema), key);
    const isDefault =
      kept === undefined &&
      fallback !== undefined &&
      jsonEqual(fill(member, field, inner), fill(fallback, field, inner));
    const left = isDefault ? undefined : strip(member, kept, field, inner);
    if (left !== member) edits.set(key, left);
  }
  return withEdits(value, edits, keys);
}

/** Drops each value that equals its default and is not in `stored`, so that a read put back authors nothing. */
export function withoutDefaults<T extends JsonObject>(object: T, stored: JsonObject, schema: Schema): T {
  return strip(object, stored, schema) as T;
}
