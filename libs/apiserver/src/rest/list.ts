import { Readable } from 'node:stream';
import { badRequest, StatusError, toYaml, type Json, type JsonObject } from '@umbra/kube';
import { TimeSlice } from '@umbra/runtime';
import type { WatchCache } from '../cache/watch-cache.js';
import type { Cached } from '../record.js';
import type { ReadSource } from '../strategy.js';
import type { Exchange } from './exchange.js';
import { inKeyOrder } from './key-order.js';
import { listOptions } from './options.js';
import { COPIES_IN_FLIGHT, presenterOf, sendText, yamlOf, type Presenter } from './present.js';
import { namingBefore } from './shared-names.js';
import { selection, sourcesOf, type Row, type Select } from './sources.js';

const CHUNK_CHARS = 256 * 1024;

/** The last record of a page. Records are ordered by source, then key. */
type Cursor = { revision: number; source: number; key: string };
type Snapshot = { source: ReadSource; records: Cached[] }[];

export function expired(revision: number): StatusError {
  return new StatusError(410, 'Expired', `too old resource version: ${revision}; list again`);
}

export function checkReached({ revision: current }: WatchCache, revision: number | undefined): void {
  if (revision === undefined || revision <= current) return;
  const causes = [{ reason: 'ResourceVersionTooLarge', message: 'Too large resource version' }];
  throw new StatusError(504, 'Timeout', `Too large resource version: ${revision}, current: ${current}`, {
    causes,
    retryAfterSeconds: 1,
  });
}

function parseCursor(token: string): Cursor {
  const [, revision, source, key] =
    /^(\d{1,16}):(\d{1,3}):(.+)$/s.exec(Buffer.from(token, 'base64url').toString()) ?? [];
  if (key === undefined) throw badRequest('the continue token is not one that this server gave');
  return { revision: Number(revision), source: Number(source), key };
}

/** The records as they stood at `revision`, in no order, found by undoing the changes since. */
export function snapshot(cache: WatchCache, sources: ReadSource[], revision: number, after?: Cursor): Snapshot {
  return sources.map((source, index) => {
    if (after && index < after.source) return { source, records: [] };
    const { collection, sharedNames } = source;
    const collections = sharedNames ? [collection, sharedNames.stored] : [collection];
    const changes = revision > cache.revision ? undefined : cache.changesSince(revision, collections);
    if (!changes) throw expired(revision);
    const named = sharedNames && namingBefore(sharedNames, changes);
    const own = changes.filter((change) => change.collection === collection);
    const undone = new Map(own.reverse().map(({ key, previous }) => [key, previous]));
    const start = after?.source === index ? after.key : '';
    const records: Cached[] = [];
    const add = (record: Cached): void => void (record.key > start && records.push(named?.(record) ?? record));
    const take = (stored: Cached): void => (source.split ? source.split(stored).forEach(add) : add(stored));
    for (const record of source.candidates?.() ?? cache.list(source.collection)) {
      if (!undone.has(record.key)) take(record);
    }
    for (const record of undone.values()) if (record) take(record);
    return { source, records };
  });
}

/** `last` is set if the limit left rows out. */
export async function selectRows(
  from: Snapshot,
  select: Select,
  limit = 0,
): Promise<{ rows: Row[]; last?: Omit<Cursor, 'revision'> }> {
  const rows: Row[] = [];
  const slice = new TimeSlice();
  let [lastSource, lastKey] = [0, ''];
  for (const [index, { source, records }] of from.entries()) {
    for (const record of inKeyOrder(records, limit > 0 ? limit + 1 : Infinity)) {
      if (slice.isSpent) await slice.next();
      const row = select(source, record);
      if (!row) continue;
      if (limit > 0 && rows.length === limit) return { rows, last: { source: lastSource, key: lastKey } };
      rows.push(row);
      lastSource = index;
      lastKey = record.key;
    }
  }
  return { rows };
}

/** The items, with commas between them, in pieces of about `CHUNK_CHARS`. */
async function* itemChunks(presenter: Presenter, rows: Row[]): AsyncGenerator<string> {
  let chunk = '';
  const slice = new TimeSlice();
  for (const [at, row] of rows.entries()) {
    chunk += (chunk && ',') + presenter.item(row);
    if (slice.isSpent) await slice.next();
    if (chunk.length < CHUNK_CHARS && at < rows.length - 1) continue;
    yield chunk;
    chunk = '';
  }
}

async function* listChunks(
  exchange: Exchange,
  presenter: Presenter,
  metadata: JsonObject,
  rows: Row[],
): AsyncGenerator<string> {
  const { yaml } = presenter;
  const start = presenter.listStart(metadata);
  let lead = yaml ? toYaml(JSON.parse(`${start}]}`) as Json).replace(/ \[\]\n$/, '\n') : start;
  for await (const items of itemChunks(presenter, rows)) {
    const chunk = lead + (yaml ? await yamlOf(exchange, `[${items}]`) : items);
    // It is held for as long as the reader takes.
    if (chunk.length >= CHUNK_CHARS) exchange.call.hold?.(COPIES_IN_FLIGHT * chunk.length);
    yield chunk;
    lead = yaml ? '' : ',';
  }
  if (!yaml) yield ']}\n';
}

export async function sendList(
  exchange: Exchange,
  presenter: Presenter,
  metadata: JsonObject,
  rows: Row[],
): Promise<void> {
  if (rows.length <= 1) {
    return sendText(
      exchange,
      presenter,
      `${presenter.listStart(metadata)}${rows.map((row) => presenter.item(row)).join()}]}`,
    );
  }
  const body = Readable.from(listChunks(exchange, presenter, metadata, rows), { objectMode: false });
  void exchange.reply.header('content-type', presenter.yaml ? 'application/yaml' : 'application/json').send(body);
}

export async function list(exchange: Exchange): Promise<void> {
  const { cache } = exchange.api;
  const options = listOptions(exchange);
  const presenter = presenterOf(exchange);
  const select = selection(exchange);
  checkReached(cache, options.revision);
  const after = options.continueToken ? parseCursor(options.continueToken) : undefined;
  const revision = after?.revision ?? (options.exact ? options.revision : undefined) ?? cache.revision;

  const { rows, last } = await selectRows(snapshot(cache, sourcesOf(exchange), revision, after), select, options.limit);
  const token = last && Buffer.from(`${revision}:${last.source}:${last.key}`).toString('base64url');
  await sendList(exchange, presenter, { resourceVersion: String(revision), continue: token }, rows);
}
