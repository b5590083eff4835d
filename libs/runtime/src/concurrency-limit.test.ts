import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ConcurrencyLimit } from './concurrency-limit.js';

it('starts work in order and as many at once as it may, also after some has failed', async () => {
  await fc.assert(
    fc.asyncProperty(fc.scheduler(), fc.integer({ min: 1, max: 4 }), fc.array(fc.boolean()), async (s, most, fails) => {
      const limit = new ConcurrencyLimit(most);
      const started = [];
      let [running, peak] = [0, 0];
      const work = async (at) => {
        started.push(at);
        peak = Math.max(peak, ++running);
        await s.schedule(Promise.resolve());
        running--;
        if (fails[at]) throw new Error('it failed');
      };
      const outcomes = await s.waitFor(Promise.allSettled(fails.map((_fails, at) => limit.run(() => work(at)))));
      expect(outcomes.map(({ status }) => status === 'rejected')).toEqual(fails);
      expect([started, peak]).toEqual([[...fails.keys()], Math.min(most, fails.length)]);
    }),
    { seed: 19 },
  );
});
