import { setImmediate as turn } from 'node:timers/promises';
import { TimeSlicer } from '@umbra/runtime';
import { expect, it } from 'vitest';
import { MessageLine } from './message-line.js';

it('hands over messages in order while there is room, and goes on when a batch is stored or fails', async () => {
  const line = new MessageLine(new TimeSlicer());
  const batches = [];
  for (let at = 0; at < 5; at++) {
    const store = () => new Promise((stored, failed) => batches.push({ at, stored, failed }));
    line.join(() => void line.holding(64, store).catch(() => undefined));
  }
  await expect.poll(() => batches.length).toBe(3);
  await turn();
  expect(line.waiting).toBe(2);
  batches[1].stored();
  await expect.poll(() => line.waiting).toBe(1);
  batches[0].failed(new Error('the store is away'));
  await expect.poll(() => batches.map(({ at }) => at)).toEqual([0, 1, 2, 3, 4]);
});
