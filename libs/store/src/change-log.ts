import { Doorbell } from './doorbell.js';
import { HistoryCompacted, type Change } from './store.js';

interface Batch {
  changes: Change[];
  last: number;
  bytes: number;
}

/**
 * How much is kept for a watch that has yet to start, and how much for one that is running behind. The first is small,
 * so that in a flood of writes their text is dropped while it is still cheap to collect.
 */
const KEPT_BYTES = 32 * 1024;
const KEPT_FOR_WATCHERS_BYTES = 64 * 1024 * 1024;
const CHANGE_OVERHEAD_BYTES = 256;

/** The latest changes, in memory. A watcher that falls too far behind is dropped, never buffered for. */
export class ChangeLog {
  readonly #doorbell = new Doorbell();
  readonly #cursors = new Set<{ revision: number }>();
  #batches: Batch[] = [];
  #bytes = 0;
  /** Every change after this revision is here. */
  #floor: number;
  #closed = false;

  constructor(revision: number) {
    this.#floor = revision;
  }

  append(changes: Change[]): void {
    const last = changes.at(-1)?.revision;
    if (last === undefined) return;
    const bytes = changes.reduce((sum, change) => sum + (change.value?.length ?? 0) + CHANGE_OVERHEAD_BYTES, 0);
    this.#batches.push({ changes, last, bytes });
    this.#bytes += bytes;
    this.#trim();
    this.#doorbell.ring();
  }

  /** Starts afresh from `revision`. That may be a step back, so every running watch is ended. */
  restartAt(revision: number): void {
    this.#batches = [];
    this.#bytes = 0;
    this.#floor = revision;
    this.#cursors.clear();
    this.#doorbell.ring();
  }

  async *watch(revision: number, signal: AbortSignal): AsyncGenerator<Change[]> {
    const cursor = { revision };
    this.#cursors.add(cursor);
    try {
      while (!signal.aborted && !this.#closed) {
        if (!this.#cursors.has(cursor)) throw new HistoryCompacted('the store was read afresh, with no history');
        const changes = this.#after(cursor.revision);
        cursor.revision = changes.at(-1)?.revision ?? cursor.revision;
        if (changes.length > 0) yield changes;
        else await this.#doorbell.wait(signal);
      }
    } finally {
      this.#cursors.delete(cursor);
    }
  }

  close(): void {
    this.#closed = true;
    this.#doorbell.ring();
  }

  #after(revision: number): Change[] {
    if (revision < this.#floor) {
      throw new HistoryCompacted(`history starts after revision ${this.#floor}, and ${revision} was asked for`);
    }
    const start = this.#batches.findLastIndex((batch) => batch.last <= revision) + 1;
    return this.#batches.slice(start).flatMap((batch) => batch.changes.filter((change) => change.revision > revision));
  }

  #trim(): void {
    const slowest = Math.min(...Array.from(this.#cursors, (cursor) => cursor.revision));
    for (let oldest = this.#batches[0]; oldest && this.#batches.length > 1; oldest = this.#batches[0]) {
      if (this.#bytes <= (oldest.last > slowest ? KEPT_FOR_WATCHERS_BYTES : KEPT_BYTES)) return;
      this.#batches.shift();
      this.#bytes -= oldest.bytes;
      this.#floor = oldest.last;
    }
  }
}
