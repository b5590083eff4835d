import { forbiddenValue, unsupportedValue } from '../causes.js';
import { conform } from '../conform.js';
import { withDefaults } from '../defaults.js';
import { isJsonObject, type JsonObject } from '../object.js';
import type { Schema } from '../schema.js';
import { invalidValue, messageOf, requiredValue, type StatusCause } from '../status.js';
import { validateValue } from '../validate.js';
import type { CrdSchema } from './definition.js';
import { compilePattern, compileSchema } from './schema.js';

const TYPES = ['array', 'boolean', 'integer', 'number', 'object', 'string'];
const LIST_TYPES = ['atomic', 'set', 'map'];
const UNSUPPORTED = [
  '$ref',
  '$schema',
  'id',
  'definitions',
  'dependencies',
  'patternProperties',
  'additionalItems',
  'uniqueItems',
];
const MAX_PATTERN_CHARS = 10_000;

function validatePattern(pattern: string | undefined, field: string): StatusCause[] {
  if (pattern === undefined) return [];
  if (pattern.length > MAX_PATTERN_CHARS)
    return [forbiddenValue(field, `may have at most ${MAX_PATTERN_CHARS} characters`)];
  try {
    compilePattern(pattern);
    return [];
  } catch (error) {
    return [invalidValue(field, pattern, `must be a valid regular expression: ${messageOf(error)}`)];
  }
}

function validateList(schema: CrdSchema, field: string): StatusCause[] {
  const listType = schema['x-kubernetes-list-type'];
  const keys = schema['x-kubernetes-list-map-keys'] ?? [];
  if (schema.type === 'array' && !schema.items) return [requiredValue(`${field}.items`, 'must be specified')];
  if (listType === undefined) return [];
  if (!LIST_TYPES.includes(listType))
    return [unsupportedValue(`${field}.x-kubernetes-list-type`, listType, LIST_TYPES)];
  if (schema.type !== 'array')
    return [invalidValue(`${field}.type`, schema.type ?? '', 'must be array if it has a list type')];
  if (listType !== 'map') return [];
  const at = `${field}.x-kubernetes-list-map-keys`;
  if (keys.length === 0) return [requiredValue(at, 'must not be empty if x-kubernetes-list-type is map')];
  const known = keys.every((key) => Object.hasOwn(schema.items?.properties ?? {}, key));
  return known ? [] : [invalidValue(at, keys, 'entries must all be names of item properties')];
}

function validateDefault(schema: CrdSchema, field: string): StatusCause[] {
  if (schema.default === undefined) return [];
  const own = compileSchema(schema, { keepsUnknown: true }, schema['x-kubernetes-embedded-resource'] === true);
  const holder: Schema = { properties: new Map([['default', own]]) };
  const { value, unknown, causes } = conform({ default: schema.default }, holder, { builtin: false });
  const errors = causes.length > 0 ? causes : validateValue(withDefaults(value, holder), holder, false);
  if (unknown.length > 0) errors.push(invalidValue('default', schema.default, 'must not have unknown fields'));
  return errors.map((cause) => ({ ...cause, field: `${field}.${cause.field}` }));
}

function validateNode(schema: CrdSchema, field: string): StatusCause[] {
  if (!isJsonObject(schema)) return [forbiddenValue(field, 'must be one schema object')];
  const { type, properties = {}, additionalProperties: values, items } = schema;
  const causes = [...validateList(schema, field), ...validatePattern(schema.pattern, `${field}.pattern`)];
  if (type && !TYPES.includes(type)) causes.push(unsupportedValue(`${field}.type`, type, TYPES));
  if (!type && !schema['x-kubernetes-int-or-string'] && !schema['x-kubernetes-preserve-unknown-fields']) {
    causes.push(requiredValue(`${field}.type`, 'must not be empty in a structural schema'));
  }
  for (const key of UNSUPPORTED) {
    if ((schema as JsonObject)[key]) causes.push(forbiddenValue(`${field}.${key}`, `${key} is not supported`));
  }
  if (values !== undefined && values !== true && Object.keys(properties).length > 0) {
    causes.push(
      forbiddenValue(`${field}.additionalProperties`, 'additionalProperties and properties are mutual exclusive'),
    );
  }
  const all = causes.concat(
    Object.entries(properties).flatMap(([key, inner]) => validateNode(inner, `${field}.properties[${key}]`)),
    items === undefined ? [] : validateNode(items, `${field}.items`),
    values === undefined || typeof values === 'boolean' ? [] : validateNode(values, `${field}.additionalProperties`),
  );
  return all.length > 0 ? all : validateDefault(schema, field);
}

/** Holds a version's schema to Kubernetes' rules for a structural one. */
export function validateStructure(schema: CrdSchema, field: string): StatusCause[] {
  if (schema.type && schema.type !== 'object')
    return [invalidValue(`${field}.type`, schema.type, 'must be object at the root')];
  return validateNode(schema, field);
}
