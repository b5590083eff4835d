import {
  builtinSchema,
  isJsonObject,
  metaSchema,
  objectOrEmpty,
  type Json,
  type JsonObject,
  type Kind,
  type Schema,
} from '@umbra/kube';

export type Dialect = 'v2' | 'v3';

const NOT_IN_V2 = ['nullable', 'oneOf', 'anyOf', 'allOf', 'not', 'default'];

function mapValues(object: JsonObject, change: (value: Json | undefined) => Json): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

/** Version 2 cannot say "any fields" or "or null", and old clients refuse what it does not allow. So it says less. */
function downgrade(source: Json | undefined): JsonObject {
  const schema = objectOrEmpty(source);
  if (schema.nullable || schema['x-kubernetes-preserve-unknown-fields']) return { description: schema.description };
  const { properties, items, additionalProperties: values } = schema;
  return {
    ...Object.fromEntries(Object.entries(schema).filter(([key]) => !NOT_IN_V2.includes(key))),
    properties: isJsonObject(properties) ? mapValues(properties, downgrade) : undefined,
    items: items && downgrade(items),
    additionalProperties: isJsonObject(values) ? downgrade(values) : undefined,
  };
}

/** The named schemas of one OpenAPI document. Referring to a type adds it. */
export class Definitions {
  readonly schemas: JsonObject = {};
  readonly #dialect: Dialect;

  constructor(dialect: Dialect) {
    this.#dialect = dialect;
  }

  /** References to the kind and to its list. */
  addKind(kind: Kind): { object: JsonObject; list: JsonObject } {
    const { group, version } = kind;
    const name = kind.schema.name ?? [...group.split('.').reverse(), version, kind.kind].join('.');
    const listName = name.slice(0, -kind.kind.length) + kind.listKind;
    const body = kind.openApiSchema ? this.#custom(kind.openApiSchema) : this.#describe(kind.schema);
    this.schemas[name] = { ...body, 'x-kubernetes-group-version-kind': [{ group, kind: kind.kind, version }] };
    this.schemas[listName] = {
      type: 'object',
      required: ['items'],
      properties: { ...this.#header('ListMeta'), items: { type: 'array', items: this.#link(name) } },
      'x-kubernetes-group-version-kind': [{ group, kind: kind.listKind, version }],
    };
    return { object: this.#link(name), list: this.#link(listName) };
  }

  #link(name: string): JsonObject {
    return { $ref: `#/${this.#dialect === 'v2' ? 'definitions' : 'components/schemas'}/${name}` };
  }

  #header(metadata: string): JsonObject {
    return {
      apiVersion: { type: 'string', description: 'The group and version of this object.' },
      kind: { type: 'string', description: 'The kind of this object.' },
      metadata: this.#use(metaSchema(metadata)),
    };
  }

  #custom(source: JsonObject): JsonObject {
    const schema = this.#dialect === 'v2' ? downgrade(source) : source;
    const open = this.#dialect === 'v2' && schema.type === undefined;
    return open
      ? { ...schema, type: 'object' }
      : { ...schema, properties: { ...objectOrEmpty(schema.properties), ...this.#header('ObjectMeta') } };
  }

  /** A schema where it is used: a reference if it is a named type, with what the field adds to it. */
  #use(schema: Schema): JsonObject {
    const { name } = schema;
    const extras = {
      default: this.#dialect === 'v3' ? schema.default : undefined,
      'x-kubernetes-patch-strategy': schema.patchStrategy,
      'x-kubernetes-patch-merge-key': schema.patchMergeKey,
    };
    if (name === undefined) return { ...this.#describe(schema), ...extras };
    if (!(name in this.schemas)) {
      // Set first, since types refer to each other in cycles.
      this.schemas[name] = {};
      this.schemas[name] = this.#describe(builtinSchema(name));
    }
    const bare = this.#dialect === 'v2' || Object.values(extras).every((extra) => extra === undefined);
    return { ...(bare ? this.#link(name) : { allOf: [this.#link(name)] }), ...extras };
  }

  #describe(schema: Schema): JsonObject {
    const { type, format, properties, items, values } = schema;
    if (format === 'quantity' || format === 'int-or-string') {
      const oneOf = [{ type: 'string' }, { type: format === 'quantity' ? 'number' : 'integer' }];
      return {
        ...(this.#dialect === 'v2' ? { type: 'string' } : { oneOf }),
        format: format === 'quantity' ? undefined : format,
      };
    }
    if (type === undefined) return {};
    return {
      type,
      format,
      required: schema.required?.length ? schema.required : undefined,
      enum: this.#dialect === 'v3' ? schema.limits?.enum : undefined,
      properties: properties && Object.fromEntries([...properties].map(([key, field]) => [key, this.#use(field)])),
      items: items && this.#use(items),
      additionalProperties: values && this.#use(values),
      'x-kubernetes-list-type': items && (schema.listType ?? 'atomic'),
      'x-kubernetes-list-map-keys': schema.listKeys,
      'x-kubernetes-map-type': schema.atomic ? 'atomic' : undefined,
    };
  }
}
