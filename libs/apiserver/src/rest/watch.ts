import { setMaxListeners } from 'node:events';
import { withValueAt, type KubeObject, type ObjectMeta } from '@umbra/kube';
import { CRD } from '../kinds.js';
import { collectionOf, type CacheChange } from '../record.js';
import type { ReadSource } from '../strategy.js';
import { splitChange } from './derived.js';
import { EventStream } from './event-stream.js';
import type { Exchange } from './exchange.js';
import { expired, selectRows, snapshot } from './list.js';
import { listOptions } from './options.js';
import { presenterOf, type Presenter } from './present.js';
import { handoversIn, withRenames, type Handover } from './shared-names.js';
import { selection, sourcesOf, type Row, type Select } from './sources.js';

const BOOKMARK_MS = 30_000;
/** A watch ends between this and twice this, so that those that began together do not all return together. */
const DEFAULT_TIMEOUT_MS = 30 * 60_000;
const MAX_TIMEOUT_MS = 24 * 3_600_000;

/** Different selectors can see one change as an addition, a modification and a deletion. */
const EVENTS_PER_CHANGE = 3;

type Encoded = { type: string; object: KubeObject; bytes: Buffer };

/** Every watcher hears of a change in the same turn, so remembering one change's events encodes each once. */
let latest: { change: CacheChange; bySpelling: Map<unknown, Encoded[]> } | undefined;

const eventText = (type: string, json: string): string => `{"type":"${type}","object":${json}}\n`;
const eventOf = (type: string, json: string): Buffer => Buffer.from(eventText(type, json));

function changeEvent(
  change: CacheChange,
  source: ReadSource,
  select: Select,
  { single: spell }: Presenter,
): Buffer | undefined {
  const [before, after] = [select(source, change.previous), select(source, change.current)];
  const row = after ?? before;
  if (!row) return undefined;
  const type = after ? (before ? 'MODIFIED' : 'ADDED') : 'DELETED';
  if (latest?.change !== change) latest = { change, bySpelling: new Map() };
  const encoded = latest.bySpelling.get(spell) ?? [];
  const known = encoded.find((event) => event.type === type && event.object === row.object);
  if (known) return known.bytes;
  // An object that leaves is shown as it last was, at the revision to resume from.
  const object = after ? row.object : withValueAt(row.object, ['metadata', 'resourceVersion'], String(change.revision));
  const bytes = eventOf(type, spell({ ...row, object }));
  latest.bySpelling.set(spell, [{ type, object: row.object, bytes }, ...encoded.slice(0, EVENTS_PER_CHANGE - 1)]);
  return bytes;
}

export async function watch(exchange: Exchange): Promise<void> {
  const {
    api: { cache, kinds },
    call: { kind, signal },
  } = exchange;
  const { revision = 0, sendInitialEvents, bookmarks, timeoutSeconds } = listOptions(exchange);
  const presenter = presenterOf(exchange);
  const select = selection(exchange);
  const sources = sourcesOf(exchange);
  const collections = [
    ...new Set(
      sources
        .flatMap(({ collection, sharedNames, restsOn }) => [collection, sharedNames?.stored ?? [], restsOn ?? []])
        .flat(),
    ),
  ];
  const hidesRecords = ({ collection, current }: CacheChange): boolean =>
    !current && sources.some(({ restsOn }) => restsOn === collection);
  const { collection: sharing = '', sharedNames } = sources.find((source) => source.sharedNames) ?? {};
  const handoversOf = (latest: CacheChange[]): Map<CacheChange, Handover> | undefined =>
    sharedNames &&
    handoversIn(
      sharedNames,
      latest.filter(({ collection }) => collection === sharing || collection === sharedNames.stored),
    );
  const eventsOf = (change: CacheChange, handover: Handover | undefined): Buffer[] =>
    (sharedNames && handover ? withRenames(sharedNames, sharing, change, handover) : [change]).flatMap((seen) =>
      sources
        .filter(({ collection }) => collection === seen.collection)
        .flatMap((source) =>
          splitChange(source, seen, select).flatMap((part) => changeEvent(part, source, select, presenter) ?? []),
        ),
    );
  const bookmark = (at: number, annotations?: Record<string, string>): Buffer => {
    const metadata = { resourceVersion: String(at), annotations } as ObjectMeta;
    return eventOf('BOOKMARK', presenter.bookmark({ kind: kind.kind, apiVersion: kind.apiVersion, metadata }));
  };

  // From here to the subscriptions nothing may wait, or a change could fall between the replay and the live events.
  const start = cache.revision;
  const withState = sendInitialEvents ?? revision === 0;
  const state = withState ? snapshot(cache, sources, start) : [];
  // A revision from the future is from before a restore. Listing again is the cure for that too.
  const since =
    revision > start ? undefined : withState || revision === 0 ? [] : cache.changesSince(revision, collections);
  const missed = since?.some(hidesRecords) ? undefined : since;
  const handovers = handoversOf(missed ?? []);
  const cleanups: (() => void)[] = [];
  const stream = new EventStream(exchange.reply, exchange.call.hold);
  const markProgress = (): void => (bookmarks && missed ? stream.send(bookmark(cache.revision)) : undefined);
  const end = (): void => stream.end();
  const expire = (): void => {
    stream.send(eventOf('ERROR', JSON.stringify(expired(cache.revision).toStatus())));
    end();
  };
  const deliver = (change: CacheChange): void => {
    if (hidesRecords(change)) return expire();
    try {
      for (const event of eventsOf(change, handoversOf([change])?.get(change))) stream.send(event);
    } catch (error) {
      // The client would miss events if this watch went on.
      end();
      throw error;
    }
  };

  function* replay(rows: Row[]): Generator<Buffer | string> {
    if (!missed) {
      yield eventOf('ERROR', JSON.stringify(expired(revision).toStatus()));
      return;
    }
    for (const row of rows) yield eventText('ADDED', presenter.single(row));
    if (sendInitialEvents && bookmarks) yield bookmark(start, { 'k8s.io/initial-events-end': 'true' });
    for (const change of missed) yield* eventsOf(change, handovers?.get(change));
  }

  if (missed) cleanups.push(...collections.map((collection) => cache.follow(collection, deliver)));
  cleanups.push(cache.onRestore(expire));
  if (kind.origin !== 'builtin') {
    cleanups.push(
      cache.follow(collectionOf(CRD), () => void (kinds.byType(kind.apiVersion, kind.kind) === kind || end())),
    );
  }
  const lifetime = Math.min(timeoutSeconds * 1000 || DEFAULT_TIMEOUT_MS * (1 + Math.random()), MAX_TIMEOUT_MS);
  const ticker = setInterval(markProgress, BOOKMARK_MS);
  const deadline = setTimeout(() => {
    markProgress();
    end();
  }, lifetime);
  // A gate may give one signal to all of a user's watches.
  setMaxListeners(0, signal);
  signal.addEventListener('abort', end);
  try {
    if (signal.aborted) end();
    await stream.replay(replay((await selectRows(state.splice(0), select)).rows));
    handovers?.clear();
    if (missed) missed.length = 0;
    else end();
    await stream.closed();
  } finally {
    end();
    clearInterval(ticker);
    clearTimeout(deadline);
    signal.removeEventListener('abort', end);
    for (const cleanup of cleanups) cleanup();
  }
}
