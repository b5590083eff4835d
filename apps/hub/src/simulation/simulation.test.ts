import { expect, it } from 'vitest';
import { simulate } from './simulate.js';

const SEEDS = process.env.CI ? 1000 : 100;
const BATCH = 50;

it('keeps them when a restore replaces a Subscription whose templates no leader has placed', async () => {
  expect(await simulate(27_256)).toBeUndefined();
});

it("keeps them when a helper changes a Delivery's reason, and none of its counts", async () => {
  expect(await simulate(537)).toBeUndefined();
});

it.each(Array.from({ length: SEEDS / BATCH }, (_, index) => [index * BATCH + 1, (index + 1) * BATCH]))(
  'keeps every rule in the stories of seeds %i to %i',
  { timeout: 300_000 },
  async (first, last) => {
    for (let seed = first; seed <= last; seed++) expect(await simulate(seed)).toBeUndefined();
  },
);
