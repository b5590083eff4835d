import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { createApplyQueue } from './queue.js';

const configMaps = (count) => Array.from({ length: count }, (_, index) => `ConfigMap/shop/c${index}`);

/** A queue whose writes end only when the test says so. */
async function queueOf(keys, chars = 1000) {
  const [started, ends] = [[], []];
  const work = (key) => new Promise((resolve) => started.push(key) && ends.push(() => resolve()));
  const queue = createApplyQueue({
    work,
    charsOf: () => chars,
    onError: expect.unreachable,
    signal: new AbortController().signal,
  });
  for (const key of keys) queue.add(key);
  await nextTurn();
  const end = async (count) => {
    for (const finish of ends.splice(0, count)) finish();
    // One turn for the writes to end, and one for the next to start.
    await nextTurn();
    await nextTurn();
  };
  return { queue, started, end };
}

it('writes in waves, and starts the next when a quarter of the last is left', async () => {
  const { queue, started, end } = await queueOf(configMaps(200));
  expect(started).toHaveLength(100);
  await end(74);
  expect(started).toHaveLength(100);
  await end(1);
  expect(started).toHaveLength(175);
  while (queue.waiting + queue.running > 0) await end(1);
  expect(started).toEqual(configMaps(200));
});

it('writes fewer at a time of large objects', async () => {
  expect((await queueOf(configMaps(200), 1024 * 1024)).started).toHaveLength(15);
});

it('starts nothing while an object of an earlier stage is being written', async () => {
  const { started, end } = await queueOf(['Namespace//shop', 'ConfigMap/shop/settings', 'Deployment.apps/shop/web']);
  for (const count of [1, 2, 3]) {
    expect(started).toHaveLength(count);
    await end(1);
  }
});
