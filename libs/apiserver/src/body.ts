import {
  badRequest,
  decodeProtobuf,
  MAX_VALUES,
  openProtobuf,
  parseJson,
  parseYaml,
  StatusError,
  type Json,
  type Schema,
} from '@umbra/kube';
import type { FastifyRequest } from 'fastify';

const MAX_BODY_BYTES = 3 * 1024 * 1024;
/** From this size on, a body or an object takes long enough for others to notice. */
export const LARGE_BYTES = 32 * 1024;
const BODY_TIMEOUT_MS = 60_000;

const JSON_TYPE = 'application/json';
export const YAML_TYPE = 'application/yaml';
const PROTOBUF_TYPE = 'application/vnd.kubernetes.protobuf';

export function unsupportedMediaType(given: string, accepted: string[]): StatusError {
  const message = `the body's media type ${JSON.stringify(given)} is not one of: ${accepted.join(', ')}`;
  return new StatusError(415, 'UnsupportedMediaType', message);
}

export function mediaTypeOf(request: FastifyRequest): string {
  return (request.headers['content-type'] ?? '').split(';', 1)[0]?.trim().toLowerCase() ?? '';
}

export function readBody({ raw, headers }: FastifyRequest): Promise<Buffer> {
  const tooLarge = (): StatusError =>
    new StatusError(
      413,
      'RequestEntityTooLarge',
      `the request body is larger than the limit of ${MAX_BODY_BYTES} bytes`,
    );
  const encoding = headers['content-encoding'] ?? 'identity';
  if (encoding !== 'identity')
    throw new StatusError(415, 'UnsupportedMediaType', `a body may not be encoded as ${encoding}`);
  if (Number(headers['content-length']) > MAX_BODY_BYTES) throw tooLarge();

  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const fail = (error: StatusError): void => {
      clearTimeout(timer);
      // The rest is read and dropped, since a client that is still sending would miss the reply on a closed socket.
      raw.off('data', collect).resume();
      chunks.length = 0;
      reject(error);
    };
    const collect = (chunk: Buffer): void => {
      chunks.push(chunk);
      if ((bytes += chunk.length) > MAX_BODY_BYTES) fail(tooLarge());
    };
    const timer = setTimeout(
      () => fail(new StatusError(408, 'Timeout', 'the request body did not arrive within 60 s')),
      BODY_TIMEOUT_MS,
    );
    if (raw.destroyed) return fail(badRequest('the request body was cut short'));
    raw.on('data', collect);
    raw.on('error', () => fail(badRequest('the request body was cut short')));
    raw.on('end', () => {
      clearTimeout(timer);
      resolve(Buffer.concat(chunks));
    });
  });
}

/** UTF-8, or UTF-16 with a byte order mark, as Windows PowerShell writes files. */
export function textOfBody(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 2);
  return mark === 'fffe' || mark === 'feff'
    ? new TextDecoder(mark === 'fffe' ? 'utf-16le' : 'utf-16be').decode(bytes)
    : bytes.toString();
}

/** Parses an object in any of Kubernetes' encodings. Only a built-in type has a protobuf form. */
export function parseObject(
  bytes: Buffer,
  mediaType: string,
  schema: Schema,
  onDuplicate?: (field: string) => void,
): Json {
  if (mediaType === JSON_TYPE || mediaType === '') return parseJson(textOfBody(bytes), onDuplicate, MAX_VALUES);
  if (mediaType === YAML_TYPE) return parseYaml(textOfBody(bytes), onDuplicate);
  if (mediaType === PROTOBUF_TYPE && schema.wire) return decodeProtobuf(openProtobuf(bytes), schema);
  throw unsupportedMediaType(mediaType, [JSON_TYPE, YAML_TYPE, ...(schema.wire ? [PROTOBUF_TYPE] : [])]);
}

/** Reads an object in any of Kubernetes' encodings, for a route that is registered elsewhere. */
export async function readObjectBody(request: FastifyRequest, schema: Schema): Promise<Json> {
  return parseObject(await readBody(request), mediaTypeOf(request), schema);
}
