import { beforeEach, expect, it, vi } from 'vitest';
import { RateLimiter } from './rate-limiter.js';

beforeEach(() => {
  vi.useFakeTimers({ now: 0 });
  return () => vi.useRealTimers();
});

it('gives a burst at once, then its rate, and never saves up more than the burst', () => {
  const limiter = new RateLimiter(5, 3);
  const takenAfter = (ms) => {
    vi.advanceTimersByTime(ms);
    return Array.from({ length: 10 }, () => limiter.tryTake()).filter(Boolean).length;
  };
  expect([0, 199, 1, 400, 60_000].map(takenAfter)).toEqual([3, 0, 1, 2, 3]);
});

it.each([
  [10, [0, 100, 200]],
  [Infinity, [0, 0, 0]],
])('spaces out those who wait, at %d a second', async (rate, expected) => {
  const limiter = new RateLimiter(rate);
  const times = Promise.all(expected.map(() => limiter.take().then(Date.now)));
  await vi.runAllTimersAsync();
  expect(await times).toEqual(expected);
});
