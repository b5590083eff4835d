import { wrongType } from './causes.js';
import { formatPath, jsonTypeOf, mapItems, withEdits, type Edits } from './json.js';
import { isJsonObject, type Json, type JsonObject } from './object.js';
import { canonicalQuantity, isQuantity } from './quantity.js';
import { fieldSchema, type Schema } from './schema.js';
import { invalidValue, type StatusCause } from './status.js';

/** Beyond this many faults of one sort, a reply gains only in size. */
export const MAX_CAUSES = 100;

export type Conformed = {
  value: JsonObject;
  /** The paths of fields that the schema does not have. */
  unknown: string[];
  /** Values of the wrong type. */
  causes: StatusCause[];
};

export type ConformOptions = {
  /** Kubernetes' own kinds keep unknown fields, which a newer cluster may know, and read a null member as zero. */
  builtin: boolean;
  /** Keeps the empty values that Go would leave out. In an applied configuration they claim a field. */
  keepEmpty?: boolean;
};

const DATE_TIME = /^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)$/;

function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, '');
  return joined.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(joined.replace(/==?$/, ''));
}

export function hasType(value: Json, { type, format }: Schema): boolean {
  if (format === 'int-or-string') return typeof value === 'string' || Number.isInteger(value);
  if (format === 'quantity') return typeof value === 'string' || typeof value === 'number';
  return type === undefined || type === jsonTypeOf(value) || (type === 'number' && typeof value === 'number');
}

export function formatProblem(value: Json, format: string | undefined): string | undefined {
  if (format === 'int32' && typeof value === 'number' && value !== (value | 0)) return 'must fit in 32 bits';
  if (format === 'int64' && typeof value === 'number' && !Number.isSafeInteger(value)) return 'must fit in 64 bits';
  if (typeof value !== 'string') return undefined;
  if (format === 'quantity' && !isQuantity(value)) return 'must be a quantity, such as 250m, 2 or 1Gi';
  if (format === 'byte' && !isBase64(value)) return 'must be base64';
  if (format === 'date-time' && !(DATE_TIME.test(value) && Date.parse(value) > -Infinity))
    return 'must be an RFC 3339 time';
  return undefined;
}

/** `false` is not counted, so that an author can have a flag put back when it drifts. */
function isAbsentToGo(value: Json, { items, values, omitZero = false }: Schema): boolean {
  if (value === '' || value === 0) return omitZero;
  return (items ?? values) !== undefined && typeof value === 'object' && Object.keys(value ?? {}).length === 0;
}

function zeroOf({ type, format }: Schema): Json {
  return format === 'quantity'
    ? '0'
    : type
      ? { object: {}, array: [], string: '', integer: 0, number: 0, boolean: false }[type]
      : null;
}

/**
 * Checks types, and gives a document the one form in which it is stored: no nulls, and quantities as Go spells them.
 * The result shares whatever had that form already.
 */
export function conform(object: JsonObject, root: Schema, { builtin, keepEmpty }: ConformOptions): Conformed {
  const unknown: string[] = [];
  const causes: StatusCause[] = [];
  const path: (string | number)[] = [];

  const visitMember = (step: string | number, value: Json, schema: Schema): Json => {
    path.push(step);
    const conformed = visit(value === null && builtin ? zeroOf(schema) : value, schema);
    path.pop();
    return conformed;
  };

  const visitField = (key: string, member: Json, schema: Schema): Json | undefined => {
    const field = fieldSchema(schema, key);
    if (!field) {
      if (!schema.keepsUnknown && unknown.length < MAX_CAUSES) unknown.push(formatPath([...path, key]));
      return schema.keepsUnknown || builtin ? member : undefined;
    }
    if (member === null && !field.nullable && !(builtin && field === schema.values)) return undefined;
    const next = visitMember(key, member, field);
    return keepEmpty || !schema.wire || !isAbsentToGo(next, field) ? next : undefined;
  };

  const visitObject = (value: JsonObject, schema: Schema): JsonObject => {
    const keys = Object.keys(value);
    let edits: Edits | undefined;
    for (const key of keys) {
      const member = value[key];
      const next = member === undefined ? undefined : visitField(key, member, schema);
      if (next !== member || next === undefined) (edits ??= new Map()).set(key, next);
    }
    return withEdits(value, edits, keys);
  };

  const visit = (value: Json, schema: Schema): Json => {
    if (causes.length >= MAX_CAUSES || (value === null && schema.nullable)) return value;
    if (!hasType(value, schema)) {
      causes.push(wrongType(formatPath(path), jsonTypeOf(value), schema.type ?? schema.format ?? ''));
      return value;
    }
    if (isJsonObject(value)) return visitObject(value, schema);
    if (Array.isArray(value)) {
      const { items } = schema;
      return items ? mapItems(value, (item, index) => visitMember(index, item, items)) : value;
    }
    const problem = formatProblem(value, schema.format);
    // The value is left out where it may be a Secret's.
    if (problem) causes.push(invalidValue(formatPath(path), schema.format === 'byte' ? 'string' : value, problem));
    return schema.format === 'quantity' && !problem ? canonicalQuantity(String(value)) : value;
  };

  return { value: visitObject(object, root), unknown, causes };
}
