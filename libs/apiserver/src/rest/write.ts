import {
  badRequest,
  countValues,
  MAX_VALUES,
  tooManyValues,
  hasCode,
  isJsonObject,
  MAX_CAUSES,
  objectOrEmpty,
  parseJson,
  queryFlag,
  scaleKind,
} from '@umbra/kube';
import type { Json, Kind } from '@umbra/kube';
import { inSlice, TimeSlice } from '@umbra/runtime';
import { mediaTypeOf, parseObject, readBody, textOfBody, unsupportedMediaType, YAML_TYPE } from '../body.js';
import { decodeObject, reportFields } from '../write/decode.js';
import { objectError, type Change, type Target } from '../write/request.js';
import { scaleOf } from '../write/scale.js';
import { readYaml } from '../yaml.js';
import { derivationOf } from './derived.js';
import type { Exchange } from './exchange.js';
import { targetOf } from './options.js';
import { answerText, presenterOf, sendText } from './present.js';
import { findRow, storedSource } from './sources.js';

/** Roughly what a body takes up while it is parsed, checked and stored. */
const PARSED_BYTES_PER_BYTE = 8;

const PATCH_TYPES = new Map<string, 'json' | 'merge' | 'apply' | 'strategic'>([
  ['application/json-patch+json', 'json'],
  ['application/merge-patch+json', 'merge'],
  ['application/apply-patch+yaml', 'apply'],
  ['application/strategic-merge-patch+json', 'strategic'],
]);

/** Only Kubernetes' own types say how a strategic merge patch merges. */
export function patchMediaTypes(kind: Kind): string[] {
  return [...PATCH_TYPES].filter(([, type]) => type !== 'strategic' || kind.origin === 'builtin').map(([name]) => name);
}

/** Refuses a write to an object that can be read here but is not stored here, such as a bound resource. */
export function refuseIfBound(exchange: Exchange, creating = false): void {
  const { kind, info } = exchange.call;
  if (!exchange.strategy.sources || storedSource(exchange).find(exchange.namespace, info.name)) return;
  let found: string | undefined;
  try {
    found = findRow(creating ? { ...exchange, call: { ...exchange.call, native: false } } : exchange)?.object.metadata
      .name;
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
    found = '';
  }
  // A template may take a name that so far only led to a bound resource.
  if (found === undefined || (creating && found !== info.name)) return;
  const origin = (found && derivationOf(exchange)) || 'reported by a cluster';
  throw objectError(
    405,
    'MethodNotAllowed',
    { kind, name: info.name },
    (subject) => `${subject} is ${origin} and is read-only on the hub`,
  );
}

async function readChange(exchange: Exchange, target: Target, type: Exclude<Change['type'], 'edit'>): Promise<Json> {
  const bytes = await readBody(exchange.request);
  exchange.call.hold?.(PARSED_BYTES_PER_BYTE * bytes.length);
  const repeated: string[] = [];
  const onDuplicate = (field: string): void => {
    if (repeated.length < MAX_CAUSES) repeated.push(`duplicate field ${JSON.stringify(field)}`);
  };
  const mediaType = mediaTypeOf(exchange.request);
  const isWhole = type === 'create' || type === 'replace';
  let body: Json;
  if (type === 'apply' || (isWhole && mediaType === YAML_TYPE)) {
    body = await readYaml(textOfBody(bytes), exchange.api.yamlThread, onDuplicate);
  } else if (isWhole) {
    const { schema } = target.subresource === 'scale' ? scaleKind() : target.kind;
    body = await inSlice(() => parseObject(bytes, mediaType, schema, onDuplicate));
  } else {
    body = await inSlice(() => parseJson(textOfBody(bytes), onDuplicate, MAX_VALUES));
  }
  if ((await inSlice(() => countValues(body))) > MAX_VALUES) throw tooManyValues();
  if (type === 'merge' && !isJsonObject(body)) throw badRequest('a merge patch must be an object');
  reportFields(target, repeated);
  return body;
}

function typeOfChange({ request, call: { info, kind } }: Exchange): Exclude<Change['type'], 'edit'> {
  if (info.verb !== 'patch') return info.verb === 'create' ? 'create' : 'replace';
  const mediaType = mediaTypeOf(request);
  const accepted = patchMediaTypes(kind);
  const type = PATCH_TYPES.get(mediaType);
  if (!type || !accepted.includes(mediaType)) throw unsupportedMediaType(mediaType, accepted);
  return type;
}

/** A create, update or patch. */
export async function write(exchange: Exchange): Promise<void> {
  const { api, query, call, strategy } = exchange;
  const type = typeOfChange(exchange);
  const presenter = presenterOf(exchange);
  const target = targetOf(exchange, type === 'apply');
  const body = await readChange(exchange, target, type);
  await call.rest?.();
  if (strategy.answer) {
    const answer = await strategy.answer(decodeObject(target, body), call, (manifest, replace) =>
      api.objects.preview(manifest, call.user, replace),
    );
    return sendText(
      exchange,
      presenter,
      presenter.isWhole ? await answerText(answer) : presenter.single({ object: answer }),
      201,
    );
  }
  const { apiVersion } = objectOrEmpty(body);
  if (exchange.anyVersion && typeof apiVersion === 'string') {
    const named = api.kinds.byType(apiVersion, target.kind.kind);
    if (named?.groupKind === target.kind.groupKind) target.kind = named;
  }
  if (type !== 'create') refuseIfBound(exchange, type === 'apply');

  const beforeCreate = (): void => call.authorize('create');
  const change = type === 'apply' ? { type, body, force: queryFlag(query, 'force'), beforeCreate } : { type, body };
  const slice = new TimeSlice();
  const { object, created } = await api.objects.write(target, change);
  // The cache and every watcher have just taken in the object, in this same turn.
  if (slice.isSpent) await slice.next();
  const { scale } = target.kind;
  const shown = target.subresource === 'scale' && scale ? scaleOf(object, scale) : object;
  await sendText(exchange, presenter, await inSlice(() => presenter.single({ object: shown })), created ? 201 : 200);
}
