import { beforeEach, expect, it, vi } from 'vitest';
import { sleep } from './sleep.js';
import { WorkQueue } from './work-queue.js';

beforeEach(() => {
  vi.useFakeTimers({ now: 0 });
  return () => vi.useRealTimers();
});

function queueOf(work, options = {}) {
  const [runs, errors, stop] = [[], [], new AbortController()];
  const queue = new WorkQueue({
    work: async (key) => work(key, runs.push([key, Date.now()])),
    onError: (error) => errors.push(error),
    concurrency: 2,
    signal: stop.signal,
    ...options,
  });
  return { queue, runs, errors, stop };
}
/** A mocked `setImmediate` takes a millisecond, so times are compared in tens. */
const timesOf = (runs) => runs.map(([, at]) => Math.floor(at / 10) * 10);

it('merges repeats, and runs a key again only after its current run', async () => {
  const { queue, runs } = queueOf(() => sleep(100));
  for (const key of 'aab') queue.add(key);
  await vi.advanceTimersByTimeAsync(50);
  for (const key of 'aac') queue.add(key);
  await vi.runAllTimersAsync();
  expect(runs.map(([key]) => key)).toEqual([...'abac']);
  expect(timesOf(runs)).toEqual([0, 0, 100, 100]);
});

it('doubles the delay after each failure up to its limit, and starts afresh after a success', async () => {
  const fail = (_key, run) => (run === 5 || run === 7 ? undefined : Promise.reject(new Error('no')));
  const { queue, runs, errors } = queueOf(fail, { backoff: { firstMs: 100, maxMs: 400 } });
  queue.add('a');
  await vi.advanceTimersByTimeAsync(2000);
  queue.add('a');
  await vi.runAllTimersAsync();
  expect(timesOf(runs)).toEqual([0, 100, 300, 700, 1100, 2000, 2100]);
  expect(errors).toHaveLength(5);
});

it('keeps backing off across successes until the key has been calm for long enough', async () => {
  const { queue, runs } = queueOf(() => undefined, { backoff: { firstMs: 100, maxMs: 900, calmMs: 5000 } });
  for (const quietMs of [1000, 1000, 10_000, 1000]) {
    queue.addWithBackoff('a');
    queue.addWithBackoff('a');
    await vi.advanceTimersByTimeAsync(quietMs);
  }
  expect(timesOf(runs)).toEqual([100, 1200, 2400, 12_100]);
});

it('keeps the earlier of two delays, and starts nothing once it is stopped', async () => {
  const { queue, runs, stop } = queueOf(() => undefined);
  for (const delayMs of [500, 200, 900]) queue.addAfter('a', delayMs);
  queue.addAfter('b', 2000);
  await vi.advanceTimersByTimeAsync(1000);
  stop.abort();
  queue.add('c');
  await vi.runAllTimersAsync();
  expect(timesOf(runs)).toEqual([200]);
});
