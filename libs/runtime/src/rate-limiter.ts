import { setTimeout as sleep } from 'node:timers/promises';

/** Spaces out the writes that follow from reports, for a store in which writes are dear. */
export class Pacer {
  #nextAt = 0;

  constructor(readonly writesPerSecond: number | undefined) {}

  async turn(): Promise<void> {
    if (this.writesPerSecond === undefined) return;
    const now = performance.now();
    const at = Math.max(now, this.#nextAt);
    this.#nextAt = at + 1000 / this.writesPerSecond;
    if (at > now) await sleep(at - now);
  }
}
