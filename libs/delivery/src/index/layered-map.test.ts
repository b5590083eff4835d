import fc from 'fast-check';
import { expect, it } from 'vitest';
import { tableOver } from './layered-map.js';
import { MultiMap } from './multimap.js';

const writes = fc.array(fc.tuple(fc.boolean(), fc.nat(4), fc.nat(2)));

it('reads as a copy would, and leaves what is underneath alone', () => {
  const play = (table, steps) =>
    steps.forEach(([sets, key, value]) => (sets ? table.set(key, value) : table.delete(key)));
  const contents = (table) => [
    table.size,
    [...table.keys()].sort().map((key) => [key, table.get(key)]),
    [...table.values()].sort(),
  ];
  const holds = fc.property(writes, writes, (first, second) => {
    const base = new Map();
    play(base, first);
    const [before, copy, layer] = [contents(base), new Map(base), tableOver(base)];
    for (const table of [copy, layer]) play(table, second);
    expect([contents(layer), contents(base)]).toEqual([contents(copy), before]);
  });
  fc.assert(holds, { seed: 1 });
});

it('copies a set of a MultiMap before it changes it', () => {
  const play = (map, steps) => {
    for (const [adds, key, value] of steps) map[adds ? 'add' : 'delete'](key, value);
    return map;
  };
  const contents = (map) => [...map.keys()].sort().map((key) => [key, [...map.get(key)].sort()]);
  const holds = fc.property(writes, writes, (first, second) => {
    const base = play(new MultiMap(), first);
    const before = contents(base);
    expect(contents(play(new MultiMap(base), second))).toEqual(contents(play(new MultiMap(), [...first, ...second])));
    expect(contents(base)).toEqual(before);
  });
  fc.assert(holds, { seed: 1 });
});
