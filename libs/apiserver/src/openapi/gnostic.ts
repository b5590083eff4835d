// OpenAPI 2 as protobuf, the only form in which Go clients ask for it. The field numbers are those of gnostic's
// `openapi.v2` package. Only what those clients read is written.
import { arrayOrEmpty, objectOrEmpty, type Json, type JsonObject } from '@umbra/kube';
import protobuf, { type Writer } from 'protobufjs/minimal.js';

/** A message, as its fields' numbers and values. All are strings or messages. */
type Fields = [number: number, value: Json | undefined | { fields: Fields }][];

const DELIMITED = 2;
const METHODS = { get: 2, put: 3, post: 4, delete: 5, patch: 8 };

const message = (...fields: Fields): { fields: Fields } => ({ fields });
const named = (number: number, members: Json | undefined, encode: (value: JsonObject) => { fields: Fields }): Fields =>
  Object.entries(objectOrEmpty(members)).map(([name, value]) => [
    number,
    message([1, name], [2, encode(objectOrEmpty(value))]),
  ]);
const repeated = (number: number, values: Json | undefined): Fields =>
  arrayOrEmpty(values).map((value) => [number, value]);

/** Each holds its value as YAML, of which JSON is a subset. */
function extensions(number: number, object: JsonObject): Fields {
  return Object.entries(object)
    .filter(([name, value]) => name.startsWith('x-') && value !== undefined)
    .map(([name, value]) => [number, message([1, name], [2, message([2, JSON.stringify(value)])])]);
}

function schema(source: JsonObject): { fields: Fields } {
  const { $ref, format, description, required, additionalProperties: values, type, items, properties } = source;
  return message(
    [1, $ref],
    [2, format],
    [4, description],
    ...repeated(19, required),
    [21, values && message([1, schema(objectOrEmpty(values))])],
    [22, type && message([1, type])],
    [23, items && message([1, schema(objectOrEmpty(items))])],
    [25, properties && message(...named(1, properties, schema))],
    ...extensions(31, source),
  );
}

function operation(source: JsonObject): { fields: Fields } {
  const parameters = arrayOrEmpty(source.parameters)
    .map(objectOrEmpty)
    .map(({ name, type }): Fields[number] => {
      const inQuery = message([2, 'query'], [4, name], [6, type]);
      return [8, message([1, message([2, message([3, inQuery])])])];
    });
  return message(...repeated(7, source.consumes), ...parameters, ...extensions(13, source));
}

function pathItem(source: JsonObject): { fields: Fields } {
  const methods = Object.entries(METHODS).filter(([method]) => source[method]);
  return message(
    ...methods.map(([method, number]): Fields[number] => [number, operation(objectOrEmpty(source[method]))]),
  );
}

function write(writer: Writer, fields: Fields): Writer {
  for (const [number, value] of fields) {
    const tag = (number << 3) | DELIMITED;
    if (typeof value === 'string') writer.uint32(tag).string(value);
    else if (value) write(writer.uint32(tag).fork(), (value as { fields: Fields }).fields).ldelim();
  }
  return writer;
}

export function encodeOpenApiV2({ swagger, info, paths, definitions }: JsonObject): Buffer {
  const { title, version } = objectOrEmpty(info);
  const document = message(
    [1, swagger],
    [2, message([1, title], [2, version])],
    [8, message(...named(2, paths, pathItem))],
    [9, message(...named(1, definitions, schema))],
  );
  return Buffer.from(write(protobuf.Writer.create(), document.fields).finish());
}
