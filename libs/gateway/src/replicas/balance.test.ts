import { expect, it } from 'vitest';
import { surplusOf } from './balance.js';

it.each([
  ['a lone replica keeps all', 10_000, [], 0],
  ['a small fleet stays where it is', 20, [0], 0],
  ['a little unevenness is left', 2600, [2400, 2550, 2450], 0],
  ['a twentieth moves at a time', 10_000, [0], 500],
  ['all the others give to a new replica', 1000, [...Array(19).fill(1000), 0], 47],
  ['one below the mean gives none', 900, [3000, 0], 0],
])('%s', (_name, own, others, expected) => {
  expect(surplusOf(own, others)).toBe(expected);
});
