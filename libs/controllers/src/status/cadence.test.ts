import { expect, it } from 'vitest';
import { Cadence } from './cadence.js';

it.each([
  ['waits for a flood to end', false, 3],
  ['does not wait to take back a claim of success', true, 1],
])('%s', async (_name, urgent, looks) => {
  let looksSoFar = 0;
  // The flood lasts for two looks at it.
  const load = {
    revision: 1,
    agents: 0,
    get waiting() {
      return ++looksSoFar <= 2 ? 1000 : 0;
    },
  };
  const passedAfter = [];
  const pass = async () => !passedAfter.push(looksSoFar);
  await new Cadence(() => load, 0, new AbortController().signal).run(pass, () => urgent);
  expect(passedAfter).toEqual([looks]);
});
