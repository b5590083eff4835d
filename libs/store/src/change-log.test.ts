import { expect, it } from 'vitest';
import { ChangeLog } from './change-log.js';
import { HistoryCompacted } from './store.js';

const value = 'x'.repeat(1024 * 1024);
const { signal } = new AbortController();

async function watchThatFellBehindBy(megabytes: number) {
  const history = new ChangeLog(1);
  const watch = history.watch(1, signal);
  history.append([{ key: 'a', value, revision: 2 }]);
  await watch.next();
  for (let count = 0; count < megabytes; count++) history.append([{ key: 'a', value, revision: 3 + count }]);
  return { history, watch };
}

it('keeps a burst for a watch that is running', async () => {
  const { watch } = await watchThatFellBehindBy(30);
  expect((await watch.next()).value).toHaveLength(30);
});

it('drops a watch that falls too far behind', async () => {
  const { watch } = await watchThatFellBehindBy(100);
  await expect(watch.next()).rejects.toThrow(HistoryCompacted);
});

it('ends a watch when the store goes back to an earlier revision', async () => {
  const { history, watch } = await watchThatFellBehindBy(0);
  const next = watch.next();
  history.restartAt(1);
  await expect(next).rejects.toThrow(HistoryCompacted);
});
