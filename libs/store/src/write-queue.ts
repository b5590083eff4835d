import { ABSENT, RevisionConflict, StoreUnavailable, ValueTooLarge } from './store.js';

/** A put or, with no value, a delete. */
export interface Write {
  key: string;
  value: string | undefined;
  expected: number;
}

/** What a commit answers, in place of a revision, for a write whose key was not at the expected one. */
export const CONFLICT = 0;

/** Applies the writes in order and makes them durable together. Gives each one's revision, or `CONFLICT`. */
export type Commit = (writes: Write[]) => number[] | Promise<number[]>;

interface Waiting extends Write {
  bytes: number;
  resolve(revision: number): void;
  reject(error: unknown): void;
}

const MAX_KEY_BYTES = 2048;
const MAX_BATCH_WRITES = 1000;
const MAX_BATCH_BYTES = 1024 * 1024;
const MAX_QUEUED_BYTES = 128 * 1024 * 1024;
const WRITE_OVERHEAD_BYTES = 512;

/** Whether `write` may go ahead on a key that is at `current`. */
export function holds(write: Write, current: number): boolean {
  return current === write.expected && (write.value !== undefined || current !== ABSENT);
}

/** Group commit. A lone write goes at once; those that arrive meanwhile share the next commit. */
export class WriteQueue {
  readonly #commit: Commit;
  readonly #maxValueBytes: number;
  #waiting: Waiting[] = [];
  #queuedBytes = 0;
  #running: Promise<void> | undefined;
  #closed = false;

  constructor(commit: Commit, maxValueBytes: number) {
    this.#commit = commit;
    this.#maxValueBytes = maxValueBytes;
  }

  submit({ key, value, expected }: Write): Promise<number> {
    return new Promise((resolve, reject) => {
      const valueBytes = Buffer.byteLength(value ?? '');
      if (valueBytes > this.#maxValueBytes) {
        throw new ValueTooLarge(`${key} is ${valueBytes} bytes, and the store takes at most ${this.#maxValueBytes}`);
      }
      if (key.includes('\0') || Buffer.byteLength(key) > MAX_KEY_BYTES) {
        throw new RangeError(
          `a key has no NUL and at most ${MAX_KEY_BYTES} bytes: ${JSON.stringify(key.slice(0, 80))}`,
        );
      }
      if (!Number.isSafeInteger(expected)) throw new RevisionConflict(`${key} is not at revision ${expected}`);
      if (this.#closed) throw new StoreUnavailable('the store is closed');
      if (this.#queuedBytes > MAX_QUEUED_BYTES) throw new StoreUnavailable('too many writes are waiting for the store');
      const bytes = valueBytes + WRITE_OVERHEAD_BYTES;
      this.#queuedBytes += bytes;
      this.#waiting.push({ key, value, expected, bytes, resolve, reject });
      this.#running ??= this.#run();
    });
  }

  /** Refuses new writes, and waits for those already taken. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#running;
  }

  async #run(): Promise<void> {
    while (this.#waiting.length > 0) {
      // The rest of this turn's I/O may add writes, and a synchronous driver must not starve the event loop.
      await new Promise((resolve) => setImmediate(resolve));
      const batch = this.#takeBatch();
      try {
        const revisions = await this.#commit(batch);
        batch.forEach((write, index) => {
          const revision = revisions[index] ?? CONFLICT;
          if (revision !== CONFLICT) write.resolve(revision);
          else write.reject(new RevisionConflict(`${write.key} is not at revision ${write.expected}`));
        });
      } catch (error) {
        // Those behind it fail too, or each would wait out the timeouts of all before it.
        for (const write of [...batch, ...this.#waiting.splice(0)]) write.reject(error);
        this.#queuedBytes = 0;
      }
    }
    this.#running = undefined;
  }

  #takeBatch(): Waiting[] {
    let count = 0;
    let bytes = 0;
    for (const write of this.#waiting) {
      if (count === MAX_BATCH_WRITES || (count > 0 && bytes + write.bytes > MAX_BATCH_BYTES)) break;
      count++;
      bytes += write.bytes;
    }
    this.#queuedBytes -= bytes;
    return this.#waiting.splice(0, count);
  }
}
