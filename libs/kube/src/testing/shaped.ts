import fc from 'fast-check';
import type { Json } from '../object.js';
import type { Schema } from '../schema.js';

const text = fc.constantFrom('a', 'b', '', 'v1', 'x.io/a', '.spec.a', 'object', 'array', '__proto__');

/** Values of a schema's types. They are well typed, and mostly invalid. */
export function shaped(schema: Schema, depth = 8): fc.Arbitrary<Json> {
  const inner = (of: Schema): fc.Arbitrary<Json> => fc.constant(0).chain(() => shaped(of, depth - 1));
  const { properties, items, values, format, type } = schema;
  if (format === 'quantity') return fc.constantFrom('1', '0.5', 2);
  if (format === 'date-time') return fc.constant('2030-01-01T00:00:00Z');
  if (format === 'byte') return fc.constant('YQ==');
  if (schema.limits?.enum) return fc.constantFrom(...schema.limits.enum);
  if (type === 'integer' || type === 'number' || format === 'int-or-string') return fc.constantFrom(-1, 0, 1, 30, 80);
  if (type === 'boolean') return fc.boolean();
  if (type === 'string') return text;
  if (items) return fc.array(inner(items), { maxLength: depth > 0 ? 2 : 0 });
  if (values)
    return fc
      .array(fc.tuple(text, inner(values)), { maxLength: depth > 0 ? 2 : 0 })
      .map((pairs) => Object.fromEntries(pairs));
  if (!properties || depth <= 0) return fc.constant({});
  const likely = [...properties].filter(([key]) => key === 'spec' || schema.required?.includes(key));
  return fc
    .tuple(fc.subarray([...properties], { maxLength: Math.min(4, properties.size) }), fc.nat(9))
    .chain(([some, luck]) =>
      fc.tuple(
        ...[...some, ...(luck > 0 ? likely : [])].map(([key, field]) => fc.tuple(fc.constant(key), inner(field))),
      ),
    )
    .map((pairs) => Object.fromEntries(pairs));
}
