import {
  ageColumn,
  badRequest,
  columnDefinitions,
  partialMetadata,
  StatusError,
  stringifyInSteps,
  tableCells,
  withNameColumn,
} from '@umbra/kube';
import type { Column, Json, JsonObject, KubeObject } from '@umbra/kube';
import { inSlices } from '@umbra/runtime';
import { LRUCache } from 'lru-cache';
import { LARGE_BYTES } from '../body.js';
import { writeYaml } from '../yaml.js';
import { parseAccept } from './accept.js';
import type { Exchange } from './exchange.js';
import type { Row } from './sources.js';

const META = 'meta.k8s.io/v1';
const JSON_RANGES = ['application/json', 'application/*', '*/*'];

/** Of what is being sent: as text, as bytes, and encrypted. */
export const COPIES_IN_FLIGHT = 3;

const encoded = new LRUCache<KubeObject, string>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: (text) => text.length + 100,
});

/** How a reply spells objects: whole, as their metadata, or as table rows. Each method gives JSON text. */
export interface Presenter {
  yaml: boolean;
  /** Whether an object is spelt as it is. */
  isWhole?: boolean;
  single: (row: Row) => string;
  bookmark(marker: KubeObject): string;
  item(row: Row): string;
  /** A list up to the bracket that opens its items. */
  listStart(metadata: JsonObject): string;
}

/**
 * kubectl compares a ControllerRevision's data, byte for byte, with JSON that Go wrote. So there the characters that Go
 * escapes are escaped.
 */
function stringify(object: KubeObject): string {
  const text = JSON.stringify(object);
  if (object.kind !== 'ControllerRevision') return text;
  return text.replace(/[<>&\u2028\u2029]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A list is mostly of objects that were listed before, so their text is worth keeping. */
function encode({ object }: Row): string {
  let text = encoded.get(object);
  if (text === undefined) encoded.set(object, (text = stringify(object)));
  return text;
}

function opening(head: JsonObject, items: string): string {
  return `${JSON.stringify(head).slice(0, -1)},"${items}":[`;
}

const whole = ({ object }: Row): string => stringify(object);
const partial = ({ object }: Row): string => JSON.stringify(partialMetadata(object));

const AGE_ONLY = [ageColumn];
/** Watchers who share a presenter also share each event that it spells. */
const tablePresenters = new WeakMap<readonly Column[], Map<string, Omit<Presenter, 'yaml'>>>();

function tablePresenter(columns: readonly Column[], include: string): Omit<Presenter, 'yaml'> {
  if (!['None', 'Metadata', 'Object'].includes(include))
    throw badRequest('includeObject must be None, Metadata or Object');
  const known = tablePresenters.get(columns) ?? new Map<string, Omit<Presenter, 'yaml'>>();
  const presenter = known.get(include) ?? newTablePresenter(withNameColumn(columns), include);
  tablePresenters.set(columns, known.set(include, presenter));
  return presenter;
}

function newTablePresenter(columns: readonly Column[], include: string): Omit<Presenter, 'yaml'> {
  const listStart = (metadata: JsonObject): string =>
    opening({ kind: 'Table', apiVersion: META, metadata, columnDefinitions: columnDefinitions(columns) }, 'rows');
  const item = (row: Row): string => {
    const object = include === 'None' ? 'null' : include === 'Object' ? encode(row) : partial(row);
    return `{"cells":${JSON.stringify(tableCells(columns, row.object, row.summary))},"object":${object}}`;
  };
  const single = (row: Row): string =>
    `${listStart({ resourceVersion: row.object.metadata.resourceVersion })}${item(row)}]}`;
  return {
    single,
    item,
    listStart,
    bookmark: ({ metadata }) => `${listStart({ resourceVersion: metadata.resourceVersion })}]}`,
  };
}

/** Chooses by the `Accept` header. Clients that ask for protobuf take JSON too. */
export function presenterOf({ request, query, call: { kind, info }, strategy }: Exchange): Presenter {
  for (const { type, parameters } of parseAccept(request.headers.accept)) {
    const yaml = type === 'application/yaml' && info.verb !== 'watch';
    const as = parameters.get('as');
    if (!yaml && !JSON_RANGES.includes(type)) continue;
    if (as === undefined) {
      const listStart = (metadata: JsonObject): string =>
        opening({ kind: kind.listKind, apiVersion: kind.apiVersion, metadata }, 'items');
      return { yaml, isWhole: true, single: whole, bookmark: (object) => whole({ object }), item: encode, listStart };
    }
    if (`${parameters.get('g')}/${parameters.get('v')}` !== META) continue;
    if (as === 'Table') {
      const columns = info.subresource === 'scale' ? undefined : (strategy.columns ?? kind.columns);
      return { yaml, ...tablePresenter(columns ?? AGE_ONLY, query.get('includeObject') || 'Metadata') };
    }
    if (as === (info.verb === 'list' ? 'PartialObjectMetadataList' : 'PartialObjectMetadata')) {
      return {
        yaml,
        single: partial,
        bookmark: (object) => partial({ object }),
        item: partial,
        listStart: (metadata) => opening({ kind: as, apiVersion: META, metadata }, 'items'),
      };
    }
  }
  throw new StatusError(406, 'NotAcceptable', 'only these media types are served: application/json, application/yaml');
}

/** The answer to a Plan or an action can hold many whole objects, which lie this deep in it. */
const ANSWER_DEPTH = 6;

export const answerText = (answer: Json): Promise<string> => inSlices(stringifyInSteps(answer, ANSWER_DEPTH));

/** JSON text as YAML. That is dear enough to wait for the caller's turn, unless the request has it already. */
export async function yamlOf({ api, call }: Exchange, json: string): Promise<string> {
  if (!call.inTurn || json.length < LARGE_BYTES) return writeYaml(json, api.yamlThread);
  // It is held for as long as it waits.
  call.hold?.(COPIES_IN_FLIGHT * json.length);
  let text = '';
  await call.inTurn(async () => void (text = await writeYaml(json, api.yamlThread)));
  return text;
}

export async function sendText(
  exchange: Exchange,
  { yaml }: Pick<Presenter, 'yaml'>,
  json: string,
  code = 200,
): Promise<void> {
  const { api, reply, call } = exchange;
  const isRead = call.info.verb === 'get' || call.info.verb === 'list';
  const text = yaml ? await (isRead ? yamlOf(exchange, json) : writeYaml(json, api.yamlThread)) : `${json}\n`;
  // A write has been made by now, and its reply must say so.
  if (isRead) call.hold?.(COPIES_IN_FLIGHT * text.length);
  // As bytes, or Fastify would add a charset, and some clients compare the type whole.
  void reply
    .code(code)
    .header('content-type', yaml ? 'application/yaml' : 'application/json')
    .send(Buffer.from(text));
}
