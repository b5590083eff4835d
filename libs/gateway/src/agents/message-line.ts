import type { TimeSlicer } from '@umbra/runtime';

/** Enough to fill the store's commits, and few enough to be stored before their garbage is collected a second time. */
const REPORTS_IN_HAND = 192;

/**
 * The line in which agents' messages wait, unparsed, while the hub has its hands full of reports. If a whole fleet's
 * were parsed as they came, they would wait on the heap instead, grow old there, and be dear to collect.
 */
export class MessageLine {
  readonly #slicer: TimeSlicer;
  readonly #waiting = new Set<() => void>();
  #inHand = 0;
  #isScheduled = false;

  constructor(slicer: TimeSlicer) {
    this.#slicer = slicer;
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  join(deliver: () => void): void {
    this.#waiting.add(deliver);
    this.#advance();
  }

  /** Counts so many reports as in hand while `store` runs. */
  async holding(reports: number, store: () => Promise<void>): Promise<void> {
    this.#inHand += reports;
    try {
      await store();
    } finally {
      this.#inHand -= reports;
      this.#advance();
    }
  }

  #advance(): void {
    if (this.#isScheduled || this.#waiting.size === 0 || this.#inHand >= REPORTS_IN_HAND) return;
    this.#isScheduled = true;
    void this.#slicer.run((slice) => {
      for (const deliver of this.#waiting) {
        this.#waiting.delete(deliver);
        deliver();
        if (slice.isSpent || this.#inHand >= REPORTS_IN_HAND) break;
      }
      this.#isScheduled = false;
      this.#advance();
    });
  }
}
