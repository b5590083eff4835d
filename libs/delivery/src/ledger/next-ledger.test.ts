import { describe, expect, it } from 'vitest';
import { nextLedger } from './next-ledger.js';

const range = (count) => Array.from({ length: count }, (_, index) => `c${index}`);

/** Places a Subscription that has no objects in each of the given sets of clusters in turn, a second apart. */
function placeInTurn(...steps) {
  let ledger;
  const index = { ledgers: { get: () => ledger, entries: () => new Map() }, clusters: { get: (uid) => ({ uid }) } };
  steps.forEach((step, turn) => {
    const { chosen, now = turn * 1000, approve } = Array.isArray(step) ? { chosen: step } : step;
    const annotations = { 'umbra.dev/approve-removal': approve && ledger.approval };
    const source = { id: 's', changedAt: 1, subscription: { metadata: { annotations }, spec: {} } };
    const placement = { chosen: chosen.map((uid) => ({ uid })), eligible: new Set(), failedOver: [] };
    ({ ledger } = nextLedger({ index, now }, source, placement));
  });
  const count = (state) => Object.values(ledger.seats).filter((binding) => binding.state === state).length;
  return { awaiting: count('awaiting'), leaving: count('leaving') };
}

describe('a large removal', () => {
  it('of 180 of 200 clusters waits however long it takes, and goes once approved', () => {
    const steps = [range(200), range(20), { chosen: range(20), now: 1e9 }];
    expect(placeInTurn(...steps)).toEqual({ awaiting: 180, leaving: 0 });
    expect(placeInTurn(...steps, { chosen: range(20), now: 2e9, approve: true })).toEqual({
      awaiting: 0,
      leaving: 180,
    });
  });

  it('is cancelled by undoing the edit', () => {
    expect(placeInTurn(range(200), range(20), range(200))).toEqual({ awaiting: 0, leaving: 0 });
  });

  it('is stopped half way when clusters are dropped one by one', () => {
    expect(placeInTurn(...range(21).map((_, index) => range(20 - index))).awaiting).toBe(10);
  });

  it('is not made up of the same cluster leaving and returning', () => {
    expect(placeInTurn(...range(20).map((_, index) => range(2 - (index % 2))))).toEqual({ awaiting: 0, leaving: 1 });
  });
});
