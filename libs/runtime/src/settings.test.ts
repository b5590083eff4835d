import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseAgentMessage } from '../../api/src/agent-message.js';
import { everyCluster, selectorIn } from '../../api/src/names.js';
import { reportable } from '../../api/src/reportable.js';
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
    { host: '0.0.0.0', port: 1 },
    { host: '::1', port: 80 },
    { host: 'hub.local', port: 0 },
  ]);
  for (const text of ['8443', 'a:70000', 'https://a:1'])
    expect(() => addressArgument(text), text).toThrow('Give HOST:PORT');
});

it('carries any selector in one path segment', () => {
  fc.assert(
    fc.property(fc.string(), (selector) => {
      expect(everyCluster(selector)).toMatch(/^-[\w-]*$/);
      expect(selectorIn(everyCluster(selector))).toBe(selector);
    }),
    seeded,
  );
});

it("refuses an agent's malformed message by name, and ignores one from a newer release", () => {
  fc.assert(
    fc.property(
      fc.constantFrom('hello', 'facts', 'capacity', 'differences', 'reports'),
      fc.dictionary(fc.string(), fc.jsonValue()),
      (type, junk) => {
        expect(() => parseAgentMessage({ ...junk, type })).toThrow(`a ${type} message is malformed`);
      },
    ),
    seeded,
  );
  expect(parseAgentMessage({ type: 'constructor' })).toBeUndefined();
});

it('reports nothing of a Secret that could hold its values', () => {
  const metadata = { name: 's', managedFields: [{}], annotations: { 'kapp.k14s.io/original': 'x' } };
  expect(reportable({ apiVersion: 'v1', kind: 'Secret', metadata, type: 'Opaque', data: { a: 'b' } })).toEqual({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 's' },
    type: 'Opaque',
  });
});
