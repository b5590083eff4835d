import { setTimeout as sleep } from 'node:timers/promises';

const BURST_COMMITS = 8;
/** So at most 40 commits a second from one replica, each of which is two writes to the host. */
const BURST_MS = 200;
const MAX_REST_MS = 1000;

/** Spares the host, and rests between bursts for long enough that another replica can get a commit in. */
export class Pace {
  #commits = 0;
  #burstStartedAt = 0;
  #restUntil = 0;

  async run<T>(commit: () => Promise<T>): Promise<T> {
    const restMs = this.#restUntil - performance.now();
    if (restMs > 0) await sleep(restMs);
    const startedAt = performance.now();
    if (this.#commits % BURST_COMMITS === 0) this.#burstStartedAt = startedAt;
    const result = await commit();
    if (++this.#commits % BURST_COMMITS === 0) {
      const now = performance.now();
      this.#restUntil = Math.max(this.#burstStartedAt + BURST_MS, now + Math.min(MAX_REST_MS, 3 * (now - startedAt)));
    }
    return result;
  }
}
