import type { Json, JsonObject } from './object.js';
import type { StatusCause } from './status.js';

/** One field of a protobuf message. */
export type WireField = {
  /** Its JSON name, or the empty string for a struct whose fields are inlined. */
  name: string;
  schema: Schema;
};

/**
 * The structure of a value, for built-in and custom kinds alike. Schemas of built-in kinds are shared and may be
 * cyclic. A schema with no `type` takes any value.
 */
export type Schema = {
  /** The OpenAPI name of a built-in type. */
  name?: string;
  type?: 'object' | 'array' | 'string' | 'integer' | 'number' | 'boolean';
  /** OpenAPI's formats, and `int-or-string` and `quantity`, which have no `type`. */
  format?: string;
  properties?: Map<string, Schema>;
  /** The schema of a map's values. */
  values?: Schema;
  items?: Schema;
  required?: string[];
  nullable?: boolean;
  keepsUnknown?: boolean;
  default?: Json;
  /** To Go this field's zero value is its absence: it is sent in protobuf, but left out of JSON. */
  omitZero?: boolean;

  /** How server-side apply merges a list. Absent: it is replaced whole. */
  listType?: 'set' | 'map';
  listKeys?: string[];
  /** An object that server-side apply replaces whole. */
  atomic?: boolean;
  patchStrategy?: string;
  patchMergeKey?: string;

  limits?: Limits;
  rules?: TypeRules;
  wire?: Map<number, WireField>;
};

/** What a built-in type does beyond its structure, wherever it occurs. */
export type TypeRules = {
  /** What each field would default to, whether it is set or not. An object's members reach into one that is set. */
  defaults?(value: JsonObject): JsonObject;
  /** Gets a well-typed value with its defaults. */
  validate?(value: JsonObject, field: string): StatusCause[];
};

/** OpenAPI's checks on a value of the right type. */
export type Limits = {
  enum?: Json[];
  pattern?: (text: string) => boolean;
  patternSource?: string;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  multipleOf?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
  minProperties?: number;
  maxProperties?: number;
};

export function fieldSchema(schema: Schema | undefined, key: string): Schema | undefined {
  return schema?.properties?.get(key) ?? schema?.values;
}

/** Whether this is a map of strings with no limits, as a ConfigMap's data is. Once well typed, it needs no further walk. */
export function isTextMap({ properties, values }: Schema): boolean {
  return !properties?.size && values?.type === 'string' && !values.limits;
}
