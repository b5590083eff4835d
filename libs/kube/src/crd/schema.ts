import { RE2JS } from '@bufbuild/re2';
import type { Limits, Schema } from '../schema.js';
import type { CrdSchema } from './definition.js';

/** RE2, as in Kubernetes: it runs in linear time, so no author's pattern can stall the server. */
export function compilePattern(source: string): (text: string) => boolean {
  const expression = RE2JS.compile(source);
  return (text) => expression.test(text);
}

function limitsOf(source: CrdSchema): Limits | undefined {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf, pattern: patternSource } = source;
  const { minLength, maxLength, minItems, maxItems, minProperties, maxProperties } = source;
  let matches: Limits['pattern'];
  const limits: Limits = {
    ...{ enum: source.enum, minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf, patternSource },
    ...{ minLength, maxLength, minItems, maxItems, minProperties, maxProperties },
    pattern: patternSource === undefined ? undefined : (text) => (matches ??= compilePattern(patternSource))(text),
  };
  return Object.values(limits).some((limit) => limit !== undefined) ? limits : undefined;
}

/** `metadata` is the schema for that field of the root, and of each embedded resource. */
export function compileSchema(source: CrdSchema, metadata: Schema, isResource = true): Schema {
  const inner = (schema: CrdSchema): Schema =>
    compileSchema(schema, metadata, schema['x-kubernetes-embedded-resource'] === true);
  const { type, required, nullable, items, additionalProperties: values } = source;
  const listType = source['x-kubernetes-list-type'];
  const properties = Object.entries(source.properties ?? {}).map(([key, field]): [string, Schema] => [
    key,
    inner(field),
  ]);
  if (isResource)
    properties.push(['apiVersion', { type: 'string' }], ['kind', { type: 'string' }], ['metadata', metadata]);
  const format = source.format === 'quantity' ? undefined : source.format;
  return {
    type: type || undefined,
    format: source['x-kubernetes-int-or-string'] ? 'int-or-string' : format,
    properties: properties.length > 0 ? new Map(properties) : undefined,
    values: typeof values === 'object' ? inner(values) : undefined,
    items: items && inner(items),
    required,
    nullable,
    default: source.default,
    keepsUnknown: source['x-kubernetes-preserve-unknown-fields'] === true || values === true,
    listType: listType === 'set' || listType === 'map' ? listType : undefined,
    listKeys: source['x-kubernetes-list-map-keys'],
    atomic: source['x-kubernetes-map-type'] === 'atomic',
    limits: limitsOf(source),
  };
}
