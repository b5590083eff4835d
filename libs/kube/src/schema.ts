import type { Json } from './object.js';

/** One field of a protobuf message. */
export type WireField = {
  /** Its JSON name, or the empty string for a struct whose fields are inlined. */
  name: string;
  schema: Schema;
  /** Go sends this field's zero value in protobuf, but leaves it out of JSON. */
  omitZero: boolean;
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

  /** How server-side apply merges a list. Absent: it is replaced whole. */
  listType?: 'set' | 'map';
  listKeys?: string[];
  /** An object that server-side apply replaces whole. */
  atomic?: boolean;
  patchStrategy?: string;
  patchMergeKey?: string;

  limits?: Limits;
  wire?: Map<number, WireField>;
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
