import { expect, it } from 'vitest';
import { folded } from './tree-folding.js';

const cluster = (at, health = 'Ready', revision = 1) => ({
  name: `c${at}`,
  role: 'cluster',
  health,
  revision,
  children: [{ name: `PersistentVolume pv-${at}`, role: 'bound', health: 'Bound', children: [] }],
});
const names = (count, make) => folded(Array.from({ length: count }, (_, at) => make(at))).map(({ name }) => name);

it('draws every cluster of a small fleet', () => {
  expect(names(20, cluster)).toHaveLength(20);
});

it('draws one of the clusters that are alike, and those in trouble first', () => {
  expect(names(1000, (at) => cluster(at, at === 700 ? 'ApplyFailed' : 'Ready'))).toEqual([
    'c700',
    'c0 (and likewise c1, c2 and 996 more)',
  ]);
});

it('says how many clusters it leaves out', () => {
  expect(names(60, (at) => cluster(at, 'Ready', at % 30)).slice(19)).toEqual([
    'c19 (and likewise c49)',
    'and 20 more, which --all draws',
  ]);
});
