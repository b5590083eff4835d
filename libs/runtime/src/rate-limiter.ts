import { sleep } from './sleep.js';

/** A token bucket. It holds up to `burst` tokens, and gains `perSecond` of them, which may be `Infinity`. */
export class RateLimiter {
  readonly #intervalMs: number;
  readonly #burst: number;
  /** When the bucket will be full again, if no more tokens are taken. */
  #fullAt = -Infinity;

  constructor(perSecond: number, burst = 1) {
    this.#intervalMs = 1000 / perSecond;
    this.#burst = burst;
  }

  /** Takes a token if there is one, and says whether there was. */
  tryTake(): boolean {
    const now = performance.now();
    if (this.#shortfallMs(now) > 0) return false;
    this.#spend(now);
    return true;
  }

  /** Takes a token, and waits for it if need be. Callers are served in order. */
  async take(): Promise<void> {
    if (this.#intervalMs === 0) return;
    const now = performance.now();
    const waitMs = this.#shortfallMs(now);
    this.#spend(now);
    if (waitMs > 0) await sleep(waitMs);
  }

  #shortfallMs(now: number): number {
    return this.#fullAt - (this.#burst - 1) * this.#intervalMs - now;
  }

  #spend(now: number): void {
    this.#fullAt = Math.max(now, this.#fullAt) + this.#intervalMs;
  }
}
