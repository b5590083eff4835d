import fc from 'fast-check';
import { expect, it } from 'vitest';
import { withSet } from './set-values.js';

const seeded = { seed: 17, numRuns: 300 };
const escaped = (text) => text.replace(/[^a-z]/g, '\\$&');

it('sets any text at any path, once both are escaped', () => {
  fc.assert(
    fc.property(fc.array(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 4 }), fc.string(), (path, text) => {
      const values = withSet({}, `${path.map(escaped).join('.')}=${escaped(text)}`, true);
      expect(path.reduce((within, step) => Object.getOwnPropertyDescriptor(within, step).value, values)).toBe(text);
    }),
    seeded,
  );
});

it('leaves the values that it is given as they are', () => {
  const given = { a: { b: 1 }, list: [1, 2] };
  expect([withSet(given, 'a.c=2,list[1]=x'), given]).toEqual([
    { a: { b: 1, c: 2 }, list: [1, 'x'] },
    { a: { b: 1 }, list: [1, 2] },
  ]);
});

it.each(['a', 'a=1,b', '=1', 'a..b=1', 'a.=1', 'a[x]=1', 'a[70000]=1'])('refuses %s', (flag) => {
  expect(() => withSet({}, flag)).toThrow(/NAME=VALUE|not a path/);
});
