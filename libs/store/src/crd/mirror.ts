import { ABSENT, type Change, type Entry } from '../store.js';
import { CONFLICT, holds, type Write } from '../write-queue.js';

/** One commit. Replaying those from `floor` on, in order, gives the whole store. */
export interface Segment {
  sequence: number;
  floor: number;
  /** The store's revision after it. */
  revision: number;
  /** Unchanged entries, written again so that the old segments that held them can go. */
  carried: Entry[];
  changes: Change[];
}

export const FIRST_SEGMENT: Segment = { sequence: 1, floor: 1, revision: 1, carried: [], changes: [] };

/** What a segment is taken to cost by existing, which limits their number as well as their bytes. */
const SEGMENT_BYTES = 32 * 1024;
/** The log may be this much larger than twice the live data. It is the history that a lagging replica can catch up on. */
const SLACK_BYTES = 16 * 1024 * 1024;

const sizeOf = ({ key, value }: Change): number => key.length + (value?.length ?? 0);
const totalSizeOf = (changes: Change[]): number => changes.reduce((sum, change) => sum + sizeOf(change), 0);

/** The state that a log of segments leads to, and what to append to it next. It does no I/O. */
export class Mirror {
  readonly #entries = new Map<string, { entry: Entry; sequence: number }>();
  /** From the floor on, oldest first. */
  readonly #segments = new Map<number, { keys: string[]; bytes: number }>();
  #liveBytes = 0;
  #logBytes = 0;
  sequence = 0;
  floor = 1;
  revision = 0;
  /** The size of all the segments that have fallen below the floor. */
  droppedBytes = 0;

  get(key: string): Entry | undefined {
    return this.#entries.get(key)?.entry;
  }

  list(prefix: string): Entry[] {
    const entries = Array.from(this.#entries.values(), ({ entry }) => entry);
    return entries.filter(({ key }) => key.startsWith(prefix)).sort((a, b) => (a.key < b.key ? -1 : 1));
  }

  apply({ sequence, floor, revision, carried, changes }: Segment): void {
    const written = [...carried, ...changes];
    for (const { key, value, revision } of written) {
      const previous = this.get(key);
      if (previous) this.#liveBytes -= sizeOf(previous);
      if (value === undefined) {
        this.#entries.delete(key);
        continue;
      }
      const entry = { key, value, revision };
      this.#entries.set(key, { entry, sequence });
      this.#liveBytes += sizeOf(entry);
    }
    const bytes = SEGMENT_BYTES + totalSizeOf(written);
    this.#segments.set(sequence, { keys: [...new Set(written.map(({ key }) => key))], bytes });
    this.#logBytes += bytes;
    for (const [old, { bytes }] of this.#segments) {
      if (old >= floor) break;
      this.#segments.delete(old);
      this.#logBytes -= bytes;
      this.droppedBytes += bytes;
    }
    Object.assign(this, { sequence, floor, revision });
  }

  /** The segment that would commit those of `writes` that hold, and each one's revision, after `skipTo`, or `CONFLICT`. */
  plan(writes: Write[], skipTo = 0): { segment: Segment; revisions: number[] } {
    const changes: Change[] = [];
    const pending = new Map<string, number>();
    let revision = Math.max(this.revision, skipTo);
    const revisions = writes.map((write) => {
      const { key, value } = write;
      if (!holds(write, pending.get(key) ?? this.get(key)?.revision ?? ABSENT)) return CONFLICT;
      changes.push({ key, value, revision: ++revision });
      pending.set(key, value === undefined ? ABSENT : revision);
      return revision;
    });
    const cleaning = this.#clean(SEGMENT_BYTES + totalSizeOf(changes));
    return { segment: { sequence: this.sequence + 1, revision, changes, ...cleaning }, revisions };
  }

  /** Over its limit, at least half of the log is dead. Carrying twice what a commit adds is then enough to shrink it. */
  #clean(addedBytes: number): Pick<Segment, 'floor' | 'carried'> {
    const carried: Entry[] = [];
    let { floor } = this;
    let excess = this.#logBytes - 2 * this.#liveBytes - SLACK_BYTES;
    let allowance = 2 * addedBytes;
    for (const [sequence, { keys, bytes }] of this.#segments) {
      if (excess <= 0 || allowance <= 0) break;
      const live = keys.flatMap((key) => {
        const held = this.#entries.get(key);
        return held?.sequence === sequence ? held.entry : [];
      });
      for (const entry of live) carried.push(entry);
      const liveBytes = totalSizeOf(live);
      allowance -= liveBytes;
      excess -= bytes - liveBytes;
      floor = sequence + 1;
    }
    return { floor, carried };
  }
}
