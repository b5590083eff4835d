import { formatProblem, hasType } from './conform.js';
import { groupItems } from './fields/list-items.js';
import { ownField, setField } from './json.js';
import { isJsonObject, type Json, type JsonObject } from './object.js';
import { fieldSchema, type Schema } from './schema.js';
import { validateValue } from './validate.js';

type Context = { builtin: boolean; time: Json | undefined };

/** Checks a value's own type, format and limits, and not its members. */
function isValid(value: Json, schema: Schema, builtin: boolean): boolean {
  if (!hasType(value, schema) || formatProblem(value, schema.format)) return false;
  return !schema.limits || validateValue([value], { items: { limits: schema.limits } }, builtin).length === 0;
}

/** What stands for a required field of which nothing is known. */
function blank(key: string, schema: Schema, holder: JsonObject, { time }: Context): Json | undefined {
  // Go's empty string is the default of every required text, and a condition's reason may not be empty.
  if (schema.default !== undefined && schema.default !== '') return schema.default;
  if (schema.format === 'date-time' || schema.name?.endsWith('.Time')) return holder.lastTransitionTime ?? time;
  if (key === 'reason') return holder.type;
  return schema.type && { object: {}, array: [], string: '', integer: 0, number: 0, boolean: false }[schema.type];
}

function fitObject(value: JsonObject, schema: Schema, context: Context): JsonObject | undefined {
  const fitted: JsonObject = {};
  for (const [key, member] of Object.entries(value)) {
    const field = fieldSchema(schema, key);
    const kept = field ? fit(member, field, context) : schema.keepsUnknown ? member : undefined;
    if (kept !== undefined) setField(fitted, key, kept);
  }
  for (const key of schema.required ?? []) {
    if (ownField(fitted, key) !== undefined) continue;
    const field = fieldSchema(schema, key) ?? {};
    // A blank must not stand in for a value that the schema refused: that would turn it into another statement.
    if (ownField(value, key) !== undefined) return undefined;
    // A cluster may know values that our schema of a built-in kind lacks, but what we make up has to be in it.
    const filler = fit(blank(key, field, value, context), field, { ...context, builtin: false });
    if (filler === undefined) return undefined;
    setField(fitted, key, filler);
  }
  return fitted;
}

function fit(value: Json | undefined, schema: Schema, context: Context): Json | undefined {
  if (value === undefined || value === null) return schema.nullable ? value : undefined;
  let fitted: Json | undefined = value;
  const { items } = schema;
  if (isJsonObject(value)) fitted = fitObject(value, schema, context);
  else if (Array.isArray(value) && items) {
    const kept = value.map((item) => fit(item, items, context)).filter((item) => item !== undefined);
    // A map or a set holds each key once.
    fitted = schema.listType ? [...groupItems(kept, schema).values()].flatMap((group) => group.slice(0, 1)) : kept;
  }
  return fitted !== undefined && isValid(fitted, schema, context.builtin) ? fitted : undefined;
}

/**
 * As much of a status as a kind's schema allows. What the schema lacks or refuses is left out. A required field that is
 * absent gets a blank value, or `time` if it is a time, and where no blank is valid, whatever requires it is left out.
 */
export function fitStatus(status: Json | undefined, root: Schema, context: Context): Json | undefined {
  const schema = fieldSchema(root, 'status');
  if (!schema) return root.keepsUnknown ? status : undefined;
  return fit(status, schema, context);
}
