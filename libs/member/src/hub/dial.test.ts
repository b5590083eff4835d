import { expect, it } from 'vitest';
import { reconnectDelayMs } from './dial.js';

it.each([
  [0, 0, 250],
  [9, 0, 5000],
  [0, 15_000, 1500],
  [1, 15_000, 15_000],
  [9, 15_000, 15_000],
])('after %i failures, with a spread of %i ms, tries again at any time up to %i ms', (failures, spreadMs, latest) => {
  const delays = Array.from({ length: 1000 }, () => reconnectDelayMs(failures, spreadMs));
  expect(Math.max(...delays)).toBeLessThanOrEqual(latest);
  expect(Math.max(...delays)).toBeGreaterThan(0.9 * latest);
  expect(Math.min(...delays)).toBeLessThan(0.35 * latest);
});
