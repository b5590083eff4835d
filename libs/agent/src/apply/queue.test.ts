import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { ApplyQueue } from './queue.js';

const configMaps = (count) => Array.from({ length: count }, (_, index) => `ConfigMap/shop/c${index}`);

/** A queue whose writes end only when the test says so. */
function queueOf(keys, chars = 1000) {
  const [started, ends] = [[], []];
  const work = (key) => new Promise((resolve) => started.push(key) && ends.push(() => resolve('done')));
  const queue = new ApplyQueue(work, () => chars);
  for (const key of keys) queue.add(key);
  const end = async (count) => {
    for (const finish of ends.splice(0, count)) finish();
    await nextTurn();
  };
  return { queue, started, end };
}

it('writes in waves, and starts the next when a quarter of the last is left', async () => {
  const { queue, started, end } = queueOf(configMaps(200));
  expect(started).toHaveLength(100);
  await end(74);
  expect(started).toHaveLength(100);
  await end(1);
  expect(started).toHaveLength(175);
  while (queue.depth > 0) await end(1);
  expect(started).toEqual(configMaps(200));
});

it('writes fewer at a time of large objects', () => {
  expect(queueOf(configMaps(200), 1024 * 1024).started).toHaveLength(15);
});

it('starts nothing while an object of an earlier stage is being written', async () => {
  const { started, end } = queueOf(['Namespace//shop', 'ConfigMap/shop/settings', 'Deployment.apps/shop/web']);
  for (const count of [1, 2, 3]) {
    expect(started).toHaveLength(count);
    await end(1);
  }
});
