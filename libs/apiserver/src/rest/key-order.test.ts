import fc from 'fast-check';
import { expect, it } from 'vitest';
import { inKeyOrder } from './key-order.js';

it('gives every record in order, however many were expected to be read', () => {
  const expected = fc.oneof(fc.integer({ min: 1, max: 12 }), fc.constant(Infinity));
  fc.assert(
    fc.property(fc.uniqueArray(fc.string(), { size: 'medium' }), expected, (keys, count) => {
      const records = keys.map((key) => ({ key }));
      expect([...inKeyOrder(records, count)].map(({ key }) => key)).toEqual(keys.toSorted());
    }),
    { seed: 1 },
  );
});
