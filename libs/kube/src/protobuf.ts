import { builtinSchema, SCHEMA_PROPS } from './builtin/table.js';
import {
  checkJson,
  inexactInteger,
  MAX_DEPTH,
  MAX_VALUES,
  tooManyValues,
  objectOrEmpty,
  parseJson,
  setField,
  tooDeep,
} from './json.js';
import { timestamp, type Json, type JsonObject } from './object.js';
import { readFields, malformed, type WireValue } from './protobuf-wire.js';
import type { Schema } from './schema.js';

const MAGIC = 'k8s\0';
/** Go's zero time, and the end of year 9999, in epoch seconds. */
const [FIRST_SECOND, LAST_SECOND] = [-62135596800, 253402300799];

type Message = Map<number, WireValue[]>;
type Position = { depth: number; total: { values: number } };
type Decoder = (message: Message, field: string, at: Position) => Json | undefined;

export type ProtobufEnvelope = { apiVersion: string; kind: string; body: Buffer };

function bytesOf(value: WireValue | undefined, field: string): Buffer {
  if (typeof value === 'bigint') throw malformed(`${field} is a number where bytes belong`);
  return value ?? Buffer.alloc(0);
}

function integerOf(value: WireValue | undefined, field: string): number {
  if (typeof value === 'object') throw malformed(`${field} is bytes where a number belongs`);
  const integer = Number(BigInt.asIntN(64, value ?? 0n));
  if (!Number.isSafeInteger(integer)) throw inexactInteger(field);
  return integer;
}

const deeper = ({ depth, total }: Position): Position => ({ depth: depth + 1, total });
const last = (message: Message, number: number): WireValue | undefined => message.get(number)?.at(-1);
const textAt = (message: Message, number: number, field: string): string =>
  bytesOf(last(message, number), field).toString();

function time(micro: boolean): Decoder {
  return (message, field) => {
    const seconds = integerOf(last(message, 1), field);
    if (message.size === 0 || seconds === FIRST_SECOND) return undefined;
    if (seconds < FIRST_SECOND || seconds > LAST_SECOND)
      throw malformed(`${field} is not a time in the years 1 to 9999`);
    const micros = String(Math.trunc(Math.abs(integerOf(last(message, 2), field)) / 1000) % 1e6).padStart(6, '0');
    return timestamp(seconds * 1000).replace('Z', micro ? `.${micros}Z` : 'Z');
  };
}

const embeddedJson: Decoder = (message, field) => {
  const text = textAt(message, 1, field);
  return text === '' ? undefined : parseJson(text);
};

/** A schema at field `number`, or else what `otherwise` reads. */
function schemaOr(number: number, otherwise: Decoder): Decoder {
  return (message, field, at) => {
    const schema = last(message, number);
    return schema === undefined
      ? otherwise(message, field, at)
      : decodeValue(schema, builtinSchema(SCHEMA_PROPS), field, at);
  };
}

/** The types whose JSON is not their message's fields. */
function specialDecoder(typeName: string): Decoder | undefined {
  switch (typeName.slice(typeName.lastIndexOf('.') + 1)) {
    case 'Time':
      return time(false);
    case 'MicroTime':
      return time(true);
    case 'Quantity':
      return (message, field) => textAt(message, 1, field) || '0';
    case 'IntOrString':
      return (message, field) =>
        last(message, 1) === 1n ? textAt(message, 3, field) : integerOf(last(message, 2), field);
    case 'FieldsV1':
    case 'RawExtension':
    case 'JSON':
      return embeddedJson;
    case 'JSONSchemaPropsOrBool':
      return schemaOr(2, (message) => last(message, 1) === 1n);
    case 'JSONSchemaPropsOrArray':
      return schemaOr(1, (message, field, at) => decodeList(message.get(2), builtinSchema(SCHEMA_PROPS), field, at));
    case 'JSONSchemaPropsOrStringArray':
      return schemaOr(1, (message, field, at) => decodeList(message.get(2), { type: 'string' }, field, at));
    default:
      return undefined;
  }
}

function decodeValue(value: WireValue | undefined, schema: Schema, field: string, at: Position): Json | undefined {
  if (at.depth > MAX_DEPTH) throw tooDeep();
  if (++at.total.values > MAX_VALUES) throw tooManyValues();
  if (schema.type === 'integer') return integerOf(value, field);
  if (schema.type === 'boolean') return integerOf(value, field) !== 0;
  const bytes = bytesOf(value, field);
  const special = schema.name === undefined ? undefined : specialDecoder(schema.name);
  if (special) return special(readFields(bytes), field, deeper(at));
  if (schema.type === 'string') return bytes.toString(schema.format === 'byte' ? 'base64' : 'utf8');
  if (schema.type === 'number') {
    if (bytes.length !== 8) throw malformed(`${field} is not a double`);
    return bytes.readDoubleLE();
  }
  // A list inside a map or a list is wrapped in a message of its own.
  if (schema.items) return decodeList(readFields(bytes).get(1), schema.items, field, at);
  return decodeMessage(bytes, schema, field, deeper(at));
}

function decodeList(values: WireValue[] | undefined, items: Schema, field: string, at: Position): Json[] {
  return (values ?? []).map((value, index) => decodeValue(value, items, `${field}[${index}]`, deeper(at)) ?? null);
}

function decodeMap(entries: WireValue[], values: Schema, field: string, at: Position): JsonObject {
  const map: JsonObject = {};
  for (const entry of entries) {
    const message = readFields(bytesOf(entry, field));
    const key = textAt(message, 1, field);
    setField(map, key, decodeValue(last(message, 2), values, `${field}.${key}`, deeper(at)) ?? null);
  }
  return map;
}

function decodeMessage(bytes: Buffer, { wire }: Schema, path: string, at: Position): JsonObject {
  const object: JsonObject = {};
  for (const [number, values] of readFields(bytes)) {
    const known = wire?.get(number);
    if (!known) continue;
    const { name, schema } = known;
    const field = path && name ? `${path}.${name}` : path || name;
    let value: Json | undefined;
    if (schema.items) value = decodeList(values, schema.items, field, at);
    else if (schema.values) value = decodeMap(values, schema.values, field, at);
    else value = decodeValue(values.at(-1), schema, field, at);

    if (name === '') Object.assign(object, objectOrEmpty(value));
    else if (value !== undefined && (value || !schema.omitZero)) object[name] = value;
  }
  return object;
}

/** Opens the envelope of an `application/vnd.kubernetes.protobuf` body. */
export function openProtobuf(bytes: Buffer): ProtobufEnvelope {
  if (bytes.toString('latin1', 0, MAGIC.length) !== MAGIC) throw malformed('it does not start with the "k8s" prefix');
  const envelope = readFields(bytes.subarray(MAGIC.length));
  const type = readFields(bytesOf(last(envelope, 1), 'the type'));
  const body = bytesOf(last(envelope, 2), 'the object');
  return { apiVersion: textAt(type, 1, 'apiVersion'), kind: textAt(type, 2, 'kind'), body };
}

/** The JSON that the same Go client would have sent. Fields that the schema does not have are skipped. */
export function decodeProtobuf({ apiVersion, kind, body }: ProtobufEnvelope, schema: Schema): JsonObject {
  const object = { apiVersion, kind, ...decodeMessage(body, schema, '', { depth: 0, total: { values: 0 } }) };
  checkJson(object);
  return object;
}
