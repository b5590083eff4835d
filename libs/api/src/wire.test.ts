import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseAgentMessage } from './agent-message.js';
import { everyCluster, selectorIn } from './names.js';
import { reportable } from './reportable.js';

const seeded = { seed: 23, numRuns: 300 };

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
