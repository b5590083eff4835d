import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseDuration, parseLabels, parseSelector } from './values.js';

it('adds up the parts of a duration', () => {
  fc.assert(
    fc.property(fc.nat(300), fc.nat(99), fc.nat(99), fc.integer({ min: 1, max: 99 }), (d, h, m, s) => {
      expect(parseDuration(`${d}d${h}h${m}m${s}s`)).toBe(((d * 24 + h) * 60 + m) * 60 + s);
    }),
    { seed: 1 },
  );
});

it.each(['', '5', '0s', '-1h', '1.5h', '1ms', '99999999999d'])('refuses the duration %j', (text) => {
  expect(() => parseDuration(text)).toThrow('must be a duration');
});

it('gathers labels, and refuses those that Kubernetes would', () => {
  expect(parseLabels('b=2, c=', { a: '1' })).toEqual({ a: '1', b: '2', c: '' });
  expect(() => parseLabels('env')).toThrow('KEY=VALUE');
  expect(() => parseLabels('env=a b')).toThrow('a b');
});

it('does not take an empty selector to mean everything', () => {
  expect(() => parseSelector(' ')).toThrow('label selector');
});
