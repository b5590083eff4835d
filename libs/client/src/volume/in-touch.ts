import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, StatusError } from '@umbra/kube';
import type { CallOptions } from '../types.js';
import { VolumeError } from './errors.js';

const PERIOD_MS = 10_000;
const MAX_MISSES = 3;

/**
 * Does the work while calling `touch` every few seconds, and aborts it if that keeps failing. A stream that has gone
 * silent cannot tell a lost connection from a slow disk, but these calls can.
 */
export async function whileInTouch<T>(
  touch: (options: CallOptions) => Promise<unknown>,
  caller: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const ending = new AbortController();
  const signal = AbortSignal.any([caller, ending.signal]);
  const keepTouching = async (): Promise<never> => {
    for (let misses = 0; ;) {
      await sleep(PERIOD_MS, undefined, { signal });
      try {
        await touch({ signal, timeoutMs: PERIOD_MS });
        misses = 0;
      } catch (error) {
        const isRefused = error instanceof StatusError && [403, 404].includes(error.code);
        if (isRefused || ++misses === MAX_MISSES)
          throw new VolumeError('CutShort', `lost touch with the pod: ${messageOf(error)}`);
      }
    }
  };
  keepTouching().catch((error: unknown) => ending.abort(error));
  try {
    return await work(signal);
  } finally {
    ending.abort();
  }
}
