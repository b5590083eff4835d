import { arrayOrEmpty, objectOrEmpty, ownField } from '../json.js';
import { isJsonObject, jsonEqual, type Json } from '../object.js';
import { fieldSchema, type Schema } from '../schema.js';
import { fieldNode, LEAF, type Children, type FieldSet } from './field-set.js';
import { groupItems } from './list-items.js';

export type Changes = {
  /** Added or modified. */
  changed: FieldSet;
  removed: FieldSet;
};

/** Whether the parts of a value are owned one by one. Where no schema says, an object's are and a list's are not. */
export function isGranular(value: Json | undefined, schema: Schema | undefined): boolean {
  return Array.isArray(value) ? schema?.listType !== undefined : isJsonObject(value) && !schema?.atomic;
}

/** The fields that an applied configuration claims. */
export function fieldsOf(value: Json, schema: Schema | undefined, member = false): FieldSet {
  if (!isGranular(value, schema)) return LEAF;
  const children: Children = [];
  if (Array.isArray(value) && schema) {
    for (const [key, [item = null]] of groupItems(value, schema))
      children.push([key, fieldsOf(item, schema.items, true) ?? LEAF]);
    return fieldNode(member, children);
  }
  const object = objectOrEmpty(value);
  const keys = Object.keys(object);
  for (const key of keys) {
    const item = object[key];
    const child =
      item === undefined ? undefined : fieldsOf(item, fieldSchema(schema, key), !schema?.properties?.has(key));
    if (child) children.push([`f:${key}`, child]);
  }
  return fieldNode(member || keys.length === 0, children);
}

/** A Go struct that is not behind a pointer is always there, so nobody owns its being there. */
function orZeroStruct(value: Json | undefined, parent: Json | undefined, schema: Schema | undefined): Json | undefined {
  return value === undefined && parent !== undefined && schema?.wire && isJsonObject(schema.default) ? {} : value;
}

const UNCHANGED: Changes = { changed: undefined, removed: undefined };
const CHANGED: Changes = { changed: LEAF, removed: undefined };
const REMOVED: Changes = { changed: undefined, removed: LEAF };

export function compare(before: Json | undefined, after: Json | undefined, schema: Schema | undefined): Changes {
  if (before === after) return UNCHANGED;
  if (typeof before !== 'object' && typeof after !== 'object') return after === undefined ? REMOVED : CHANGED;
  return compareParts(before, after, schema);
}

function compareParts(before: Json | undefined, after: Json | undefined, schema: Schema | undefined): Changes {
  const [changed, removed]: [Children, Children] = [[], []];
  const note = (step: string, changes: Changes): void => {
    if (changes.changed) changed.push([step, changes.changed]);
    if (changes.removed) removed.push([step, changes.removed]);
  };
  const [wasGranular, granular] = [isGranular(before, schema), isGranular(after, schema)];
  if (schema?.listType && (wasGranular || granular)) {
    const [was, now] = [groupItems(arrayOrEmpty(before), schema), groupItems(arrayOrEmpty(after), schema)];
    // The items of a repeated key cannot be told apart, so they count as one value.
    const single = (group: Json[] | undefined): Json | undefined => (group?.length === 1 ? group[0] : group);
    for (const key of new Set([...was.keys(), ...now.keys()])) {
      note(key, compare(single(was.get(key)), single(now.get(key)), schema.items));
    }
  } else if (wasGranular || granular) {
    const [was, now] = [objectOrEmpty(before), objectOrEmpty(after)];
    const visit = (key: string, old: Json | undefined): void => {
      const next = ownField(now, key);
      if (old === next) return;
      const field = fieldSchema(schema, key);
      note(`f:${key}`, compare(orZeroStruct(old, before, field), orZeroStruct(next, after, field), field));
    };
    for (const key of Object.keys(was)) visit(key, was[key]);
    for (const key of Object.keys(now)) if (!Object.hasOwn(was, key)) visit(key, undefined);
  }
  const modified = after !== undefined && !(wasGranular && granular) && !jsonEqual(before, after);
  return { changed: fieldNode(modified, changed), removed: fieldNode(after === undefined, removed) };
}
