import { arrayOrEmpty, objectOrEmpty, ownField } from '../json.js';
import { isJsonObject, jsonEqual, type Json } from '../object.js';
import { fieldSchema, type Schema } from '../schema.js';
import { fieldNode, type FieldSet, type FieldTree } from './field-set.js';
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
  if (!isGranular(value, schema)) return {};
  const children: FieldTree = {};
  if (Array.isArray(value) && schema) {
    for (const [key, [item = null]] of groupItems(value, schema))
      children[key] = fieldsOf(item, schema.items, true) ?? {};
    return fieldNode(member, children);
  }
  const entries = Object.entries(objectOrEmpty(value));
  for (const [key, item] of entries) {
    const child =
      item === undefined ? undefined : fieldsOf(item, fieldSchema(schema, key), !schema?.properties?.has(key));
    if (child) children[`f:${key}`] = child;
  }
  return fieldNode(member || entries.length === 0, children);
}

/** A Go struct that is not behind a pointer is always there, so nobody owns its being there. */
function orZeroStruct(value: Json | undefined, parent: Json | undefined, schema: Schema | undefined): Json | undefined {
  return value === undefined && parent !== undefined && schema?.wire && isJsonObject(schema.default) ? {} : value;
}

export function compare(before: Json | undefined, after: Json | undefined, schema: Schema | undefined): Changes {
  if (before === after) return { changed: undefined, removed: undefined };
  const [changed, removed]: [FieldTree, FieldTree] = [{}, {}];
  const note = (step: string, changes: Changes): void => {
    if (changes.changed) changed[step] = changes.changed;
    if (changes.removed) removed[step] = changes.removed;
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
    for (const key in { ...was, ...now }) {
      const field = fieldSchema(schema, key);
      const [old, next] = [ownField(was, key), ownField(now, key)];
      if (old !== next)
        note(`f:${key}`, compare(orZeroStruct(old, before, field), orZeroStruct(next, after, field), field));
    }
  }
  const modified = after !== undefined && !(wasGranular && granular) && !jsonEqual(before, after);
  return { changed: fieldNode(modified, changed), removed: fieldNode(after === undefined, removed) };
}
