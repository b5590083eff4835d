import fc from 'fast-check';
import { expect, it } from 'vitest';
import { firstOf, MAX_NAMED, Tally } from './tally.js';

const cluster = (number) => ({ uid: `uid-${number}`, name: `c${number}` });
const steps = fc.array(
  fc.record({
    from: fc.nat(70),
    count: fc.nat(40),
    state: fc.constantFrom('a', 'b', 'c', undefined),
    isRead: fc.boolean(),
  }),
  { maxLength: 20 },
);

it('has the counts and the first names that counting afresh gives', () => {
  fc.assert(
    fc.property(steps, (changes) => {
      const [tally, states] = [new Tally(), new Map()];
      for (const { from, count, state, isRead } of changes) {
        for (let number = from; number < from + count; number++) {
          if (state) tally.set(cluster(number), state, () => state);
          else tally.delete(cluster(number).uid);
          states.set(cluster(number).name, state);
        }
        if (!isRead) continue;
        const names = [...states.keys()].filter((name) => states.get(name)).sort();
        const expected = [...new Set(names.map((name) => states.get(name)))].map((each) => {
          const members = names.filter((name) => states.get(name) === each);
          return [each, members.length, members.slice(0, MAX_NAMED)];
        });
        const groups = tally.groups((uid) => cluster(uid.slice(4)));
        expect(groups.map((group) => [group.state, group.count, group.first.map(({ name }) => name)])).toEqual(
          expected,
        );
        expect(firstOf(groups).map(({ name }) => name)).toEqual(names.slice(0, MAX_NAMED));
      }
    }),
    { seed: 19, numRuns: 200 },
  );
});

it('looks no cluster up when one that is not among the first changes', () => {
  const tally = new Tally();
  for (let number = 100; number < 900; number++) tally.set(cluster(number), 'well', () => 'well');
  tally.set(cluster(500), 'ill', () => 'ill');
  const asked = [];
  expect(tally.groups((uid) => void asked.push(uid)).map(({ count }) => count)).toEqual([799, 1]);
  expect(asked).toEqual([]);
});
