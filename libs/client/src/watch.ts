import { hasCode, StatusError } from '@umbra/kube';
import { backoffMs, sleep } from '@umbra/runtime';
import type { Discovery } from './discovery.js';
import { listPages } from './list.js';
import type { Collection, WatchEvent, WatchOptions } from './types.js';
import type { Wire, WireEvent } from './wire.js';

/** Answers that asking again will not change. */
const FINAL_CODES = new Set([400, 403, 404, 405, 422]);
const BACKOFF = { firstMs: 100, maxMs: 5000 };
/** A watch that ends sooner counts as a failure, so a server that hangs up at once is not called in a tight loop. */
const HEALTHY_AFTER_MS = 1000;
const MIN_WATCH_SECONDS = 300;
const GRACE_SECONDS = 30;

/** Lists, then watches from there, and does either again as needed. */
export async function* resumingWatch(
  { wire, discovery }: { wire: Wire; discovery: Discovery },
  collection: Collection,
  { onError, relist, ...options }: WatchOptions,
): AsyncGenerator<WatchEvent> {
  const { signal } = options;
  const isStopped = (): boolean => wire.closed || signal?.aborted === true;
  let resourceVersion: string | undefined;
  let failures = 0;
  while (!isStopped()) {
    let watchingSince = Infinity;
    try {
      const path = await discovery.collectionPath(collection, options);
      if (resourceVersion === undefined) {
        yield { type: 'RESYNC' };
        let listedAt = '';
        for await (const page of listPages(wire, { ...collection, path }, options)) {
          for (const object of page.items) yield { type: 'ADDED', object };
          listedAt = page.resourceVersion;
        }
        resourceVersion = listedAt;
        yield { type: 'SYNCED' };
      }
      watchingSince = Date.now();
      for await (const { type, object } of watchOnce(wire, { path, resourceVersion }, options)) {
        if (isStopped()) return;
        resourceVersion = object.metadata.resourceVersion ?? resourceVersion;
        if (type !== 'BOOKMARK') yield { type, object };
      }
    } catch (error) {
      if (isStopped()) return;
      if (hasCode(error, 404)) discovery.forget(collection);
      if (error instanceof StatusError && FINAL_CODES.has(error.code)) throw error;
      if (needsRelist(error)) resourceVersion = undefined;
      else onError?.(error as Error);
    }
    if (relist) resourceVersion = undefined;
    failures = Date.now() - watchingSince > HEALTHY_AFTER_MS ? 0 : failures + 1;
    const delayMs = failures === 0 ? 0 : backoffMs(BACKOFF, failures - 1) * (0.5 + Math.random() / 2);
    await sleep(delayMs, signal);
  }
}

/** The version is either too old, or one that the server has never reached, as after it was restored from a backup. */
function needsRelist(error: unknown): boolean {
  if (!(error instanceof StatusError)) return false;
  return error.code === 410 || (error.details?.causes ?? []).some(({ reason }) => reason === 'ResourceVersionTooLarge');
}

function watchOnce(
  wire: Wire,
  { path, resourceVersion }: { path: string; resourceVersion: string },
  { labelSelector, fieldSelector, signal, headers }: WatchOptions,
): AsyncIterable<WireEvent> {
  // The server ends the watch by then, so a longer silence means that the connection is dead.
  const timeoutSeconds = Math.round(MIN_WATCH_SECONDS * (1 + Math.random()));
  const query = {
    watch: true,
    allowWatchBookmarks: true,
    resourceVersion,
    timeoutSeconds,
    labelSelector,
    fieldSelector,
  };
  return wire.events({ path, query, signal, headers, timeoutMs: (timeoutSeconds + GRACE_SECONDS) * 1000 });
}
