import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const COLLECT_EVERY_BYTES = 2 * 1024 * 1024;

let sinceCollection = 0;
let collect: ((options: { type: 'minor' }) => void) | undefined;

/**
 * Counts the bytes that streams have carried, each of which leaves a dead copy or two in a buffer. V8 frees young buffers
 * only when its heap fills, which they hardly add to, and takes their growing pile as a reason to collect the whole heap.
 * That was a third of a copy's cost, and a collection of the young generation is far cheaper.
 */
export function noteCarried(bytes: number): void {
  sinceCollection += bytes;
  if (sinceCollection < COLLECT_EVERY_BYTES) return;
  sinceCollection = 0;
  if (!collect) {
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc') as NonNullable<typeof collect>;
  }
  collect({ type: 'minor' });
}
