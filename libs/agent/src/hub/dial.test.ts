import { once } from 'node:events';
import { createServer } from 'node:net';
import { PROTOCOL } from '@umbra/api';
import { expect, it, onTestFinished } from 'vitest';
import { dial, reconnectDelayMs } from './dial.js';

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

it('names its protocol in its first bytes, by which the hub knows it from a person', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
  const route = { url: `https://127.0.0.1:${server.address().port}`, ca: '' };
  const dialled = dial(route, { cert: '', key: '' }, new AbortController().signal);
  const [socket] = await once(server, 'connection');
  const [first] = await once(socket, 'data');
  socket.destroy();
  await expect(dialled).rejects.toThrow(/disconnected/);
  expect(first.includes(PROTOCOL)).toBe(true);
});
