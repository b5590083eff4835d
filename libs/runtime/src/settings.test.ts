import fc from 'fast-check';
import { expect, it } from 'vitest';
import { addressArgument, durationArgument } from './settings.js';

const seeded = { seed: 23, numRuns: 300 };

it('reads durations', () => {
  fc.assert(
    fc.property(fc.nat(99), fc.nat(99), fc.integer({ min: 1, max: 999 }), (hours, minutes, ms) => {
      expect(durationArgument(`${hours}h${minutes}m${ms}ms`)).toBe(hours * 3_600_000 + minutes * 60_000 + ms);
    }),
    seeded,
  );
  for (const text of ['', '10', '0s', '-1h', '1.5h', '1y', '9999d'])
    expect(() => durationArgument(text), text).toThrow('Give a duration');
});

it('reads addresses', () => {
  expect([':1', '[::1]:80', 'hub.local:0'].map(addressArgument)).toEqual([
    { host: '', port: 1 },
    { host: '::1', port: 80 },
    { host: 'hub.local', port: 0 },
  ]);
  for (const text of ['8443', 'a:70000', 'https://a:1'])
    expect(() => addressArgument(text), text).toThrow('Give HOST:PORT');
});
