import type { CacheChange } from '../record.js';

const MAX_CHANGES = 10_000;
const MAX_CHARS = 8 * 1024 * 1024;

/**
 * The latest changes, from which watches resume and paged lists rewind. One bound covers all collections, but each has
 * its own horizon, so a busy one does not expire the readers of a quiet one.
 */
export class WatchHistory {
  readonly #ring: ({ change: CacheChange; chars: number } | undefined)[] = [];
  readonly #horizons = new Map<string, number>();
  readonly #start: number;
  #first = 0;
  #next = 0;
  #chars = 0;

  constructor(revision: number) {
    this.#start = revision;
  }

  add(change: CacheChange, chars: number): void {
    while (this.#next - this.#first >= MAX_CHANGES || this.#chars > MAX_CHARS) this.#forgetOldest();
    this.#ring[this.#next++ % MAX_CHANGES] = { change, chars };
    this.#chars += chars;
  }

  /** The changes to `collections` after `revision`, in order, or nothing if some are forgotten. */
  since(revision: number, collections: readonly string[]): CacheChange[] | undefined {
    if (collections.some((collection) => revision < (this.#horizons.get(collection) ?? this.#start))) return undefined;
    const changes: CacheChange[] = [];
    for (let at = this.#next - 1; at >= this.#first; at--) {
      const change = this.#ring[at % MAX_CHANGES]?.change;
      if (!change || change.revision <= revision) break;
      if (collections.includes(change.collection)) changes.push(change);
    }
    return changes.reverse();
  }

  #forgetOldest(): void {
    const slot = this.#first++ % MAX_CHANGES;
    const oldest = this.#ring[slot];
    if (!oldest) return;
    this.#ring[slot] = undefined;
    this.#chars -= oldest.chars;
    this.#horizons.set(oldest.change.collection, oldest.change.revision);
  }
}
