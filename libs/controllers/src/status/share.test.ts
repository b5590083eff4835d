import { expect, it } from 'vitest';
import { shareOf } from './share.js';

it.each([2, 3, 4, 8])('makes %i even shares of clusters that are numbered', (shares) => {
  const sizes = Array(shares).fill(0);
  for (let number = 0; number < 4000; number++) sizes[shareOf(`shop-${number}`, shares)]++;
  expect(Math.max(...sizes)).toBeLessThan((1.1 * 4000) / shares);
});
