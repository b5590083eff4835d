import type { Kind } from '../kind.js';
import type { Json } from '../object.js';
import type { Schema, WireField } from '../schema.js';
import { typeRules } from './families.js';
import { TABLE_JSON } from './table.generated.js';

/** By field number: a JSON name, with `?` if JSON leaves out its zero value, or the fields of an inlined struct. */
export type WireRow = { [number: string]: string | WireRow };

export type TypeRow = Omit<Schema, 'properties' | 'values' | 'items' | 'wire' | 'limits' | 'rules'> & {
  ref?: string;
  enum?: Json[];
  properties?: Record<string, TypeRow>;
  values?: TypeRow;
  items?: TypeRow;
  wire?: WireRow;
};

type Names = 'group' | 'version' | 'kind' | 'plural' | 'singular' | 'shortNames' | 'categories';
export type KindRow = Pick<Kind, Names | 'namespaced' | 'hasStatus'> & { type: string };

type Table = { kinds: KindRow[]; schemas: Map<string, Schema> };

export const SCHEMA_PROPS = 'io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaProps';

let loaded: Table | undefined;

function wireFields(row: WireRow, properties: Map<string, Schema>): Map<number, WireField> {
  const fields = Object.entries(row).map(([number, field]): [number, WireField] => {
    if (typeof field !== 'string') {
      return [Number(number), { name: '', schema: { wire: wireFields(field, properties) } }];
    }
    const name = field.replace(/\?$/, '');
    return [Number(number), { name, schema: Object.assign(properties.get(name) ?? {}, { omitZero: name !== field }) }];
  });
  return new Map(fields);
}

function load(): Table {
  const { kinds, types } = JSON.parse(TABLE_JSON) as { kinds: KindRow[]; types: Record<string, TypeRow> };
  const schemas = new Map<string, Schema>();

  // Types refer to each other in cycles, so every type gets its maps first and their contents after.
  for (const [name, { properties, wire, values, items, ...plain }] of Object.entries(types)) {
    const members = properties ? { properties: new Map(), wire: new Map() } : { keepsUnknown: true };
    schemas.set(name, { name, ...plain, ...members, rules: typeRules(name) });
  }
  // OpenAPI leaves these unions untyped. Where one holds an object, that is a schema like any other.
  const { properties: schemaFields } = schemas.get(SCHEMA_PROPS) ?? {};
  for (const name of [`${SCHEMA_PROPS}OrArray`, `${SCHEMA_PROPS}OrBool`])
    schemas.set(name, { name, properties: schemaFields });

  const build = ({ ref, enum: choices, values, items, properties, wire, ...plain }: TypeRow): Schema => {
    const schema: Schema = { ...(ref === undefined ? undefined : schemas.get(ref)), ...plain };
    if (choices) schema.limits = { enum: choices };
    if (values) schema.values = build(values);
    if (items) schema.items = build(items);
    return schema;
  };
  for (const [name, row] of Object.entries(types)) {
    const { properties, wire } = schemas.get(name) ?? {};
    if (!properties || !wire) continue;
    for (const [key, property] of Object.entries(row.properties ?? {})) properties.set(key, build(property));
    for (const [number, field] of wireFields(row.wire ?? {}, properties)) wire.set(number, field);
  }
  return { kinds, schemas };
}

export function kindRows(): KindRow[] {
  return (loaded ??= load()).kinds;
}

/** A built-in type, by its OpenAPI name. */
export function builtinSchema(name: string): Schema {
  const schema = (loaded ??= load()).schemas.get(name);
  if (!schema) throw new Error(`there is no built-in type ${name}`);
  return schema;
}

/** A type of Kubernetes' meta/v1 package, such as `ObjectMeta`. */
export function metaSchema(name: string): Schema {
  return builtinSchema(`io.k8s.apimachinery.pkg.apis.meta.v1.${name}`);
}
