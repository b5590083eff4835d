import { expect, it } from 'vitest';
import { Cadence } from './cadence.js';

/** A flood that lasts for so many looks at it. */
function floodedFleet(looks) {
  const reports = {
    looks: 0,
    get waiting() {
      return ++this.looks <= looks ? 1000 : 0;
    },
  };
  const turns = { orders: { waiting: 0 }, reports };
  return { cache: { revision: 1 }, index: { clusters: { size: 0 } }, presence: { tunnels: new Map() }, turns };
}

it.each([
  ['waits for a flood to end', false, 3],
  ['does not wait to take back a claim of success', true, 1],
])('%s', async (_name, urgent, looks) => {
  const fleet = floodedFleet(2);
  const passedAfter = [];
  const pass = async () => !passedAfter.push(fleet.turns.reports.looks);
  await new Cadence(fleet, new AbortController().signal).run(pass, () => urgent);
  expect(passedAfter).toEqual([looks]);
});
