import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@umbra/kube';

export interface UntilOptions {
  timeoutMs?: number;
  intervalMs?: number;
  /** Ends the wait early, with its reason. */
  signal?: AbortSignal;
}

type Falsy = false | 0 | '' | null | undefined;

/** Polls until `check` gives something truthy, and returns that. A check that throws is tried again. */
export async function until<T>(
  what: string,
  check: () => T | Falsy | Promise<T | Falsy>,
  { timeoutMs = 60_000, intervalMs = 50, signal }: UntilOptions = {},
): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    signal?.throwIfAborted();
    let cause: unknown;
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) {
      throw new Error(
        `gave up after ${timeoutMs / 1000} s waiting for ${what}${cause ? `: ${messageOf(cause)}` : ''}`,
        { cause },
      );
    }
    await sleep(intervalMs);
  }
}
