import { expect, it } from 'vitest';
import { Reporter } from './reporter.js';

const key = 'ConfigMap/default/big';
const outcome = (version, text = '') => ({
  receipt: { key, digest: 'd', state: 'Applied', uid: 'u', version },
  object: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'big' }, data: { text } },
});

function connected(known = []) {
  const [reporter, batches] = [new Reporter(), []];
  reporter.connect({ reports: known, bound: [] }, ({ reports }) => batches.push(reports));
  return { reporter, batches };
}

it('merges what changes while a batch is in flight, and sends nothing that the hub has', async () => {
  const { reporter, batches } = connected([outcome('1').receipt]);
  reporter.report(outcome('1'));
  reporter.report({ receipt: { key: 'ConfigMap/default/other', digest: 'd', state: 'Removed' } });
  await expect.poll(() => batches).toMatchObject([[{ key: 'ConfigMap/default/other' }]]);
  for (const version of ['2', '3']) reporter.report(outcome(version));
  reporter.stored();
  await expect.poll(() => batches[1]).toMatchObject([{ key, version: '3' }]);
});

it('keeps each batch to its share, and sends the rest in the next', async () => {
  const { reporter, batches } = connected();
  reporter.batchBytes = 1500;
  for (const name of ['a', 'b', 'c']) {
    const { receipt, object } = outcome('1', 'x'.repeat(1000));
    reporter.report({ receipt: { ...receipt, key: name }, object });
  }
  await expect.poll(() => batches).toMatchObject([[{ key: 'a' }, { key: 'b' }]]);
  reporter.stored();
  await expect.poll(() => batches[1]).toMatchObject([{ key: 'c' }]);
});

it.each([
  ['letters', 'x', true],
  ['quotes, which its escapes make too large to store', '"', false],
])('reports a ConfigMap of 600 KiB of %s', async (_name, character, whole) => {
  const { reporter, batches } = connected();
  reporter.report(outcome('1', character.repeat(600 * 1024)));
  await expect.poll(() => batches).toHaveLength(1);
  expect('data' in JSON.parse(batches[0][0].object)).toBe(whole);
});
