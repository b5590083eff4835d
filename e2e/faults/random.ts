import { createHash } from 'node:crypto';

/** The same seed gives the same choices. */
export class Random {
  #drawn = 0;

  constructor(readonly seed: string) {}

  /** A whole number from 0 up to, but not including, `limit`. */
  below(limit: number): number {
    return createHash('sha256').update(`${this.seed} ${this.#drawn++}`).digest().readUInt32BE() % limit;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }
}
