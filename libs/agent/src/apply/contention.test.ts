import { expect, it } from 'vitest';
import { Contention, FIGHT } from './contention.js';

const key = 'ConfigMap/shop/settings';
function repairedAt(times, drift = { fields: ['data.mode'], managers: ['operator'] }) {
  const contention = new Contention();
  for (const time of times) contention.noteRepair(key, drift, time);
  return contention;
}

it('takes two repairs, or any number with calm between, for no fight', () => {
  const apart = [0, 1, 2, 3].map((count) => count * (FIGHT.calmMs + 1));
  expect(repairedAt([0, 1]).describe(key, false, 2)).toBeUndefined();
  expect(repairedAt(apart).describe(key, false, apart[3])).toBeUndefined();
});

it('names a fight until a repair has stood for a while, and again at the next change', () => {
  const contention = repairedAt([0, 1, 2]);
  expect(contention.describe(key, true, 3)).toBe('"operator" keeps changing data.mode');
  expect(contention.describe(key, true, 2 + FIGHT.holdsMs)).toBeUndefined();
  expect(contention.describe(key, false, 3 + FIGHT.holdsMs)).toMatch(/keeps changing/);
});

it('says so when the object keeps being deleted', () => {
  expect(repairedAt([0, 1, 2], { fields: [], managers: [] }).describe(key, false, 3)).toBe(
    'something in the cluster keeps deleting it',
  );
});
