import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { historyOf, unpack } from './notes.js';
import { nextHistory } from './versions.js';

const RUN = { seed: Number(process.env.SEED ?? 1), numRuns: 200 };

function deployment(container, spec = {}) {
  const template = { spec: { containers: [{ name: 'main', ...container }] } };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'web', uid: 'u' },
    spec: { template, ...spec },
  };
}
const write = (previous, object, room = Infinity) => ({
  object,
  notes: { history: nextHistory(previous, object, { now: 'now', room: () => room }) },
});
const imageOf = (template) => template.spec.containers[0].image;
const noise = (seed, bytes) => createHash('shake256', { outputLength: bytes }).update(String(seed)).digest('base64');

it('keeps the pod templates that were used last, each under the number of its last use', () => {
  const edits = fc.array(fc.record({ image: fc.constantFrom(...'abcdef'), limit: fc.nat(5) }), { minLength: 1 });
  const property = fc.property(edits, (steps) => {
    let record;
    let expected: [string, number][] = [];
    for (const { image, limit } of steps) {
      record = write(record, deployment({ image }, { revisionHistoryLimit: limit }));
      const [newest, number = 0] = expected[0] ?? [];
      if (newest !== image) expected = [[image, number + 1], ...expected.filter(([other]) => other !== image)];
      expected = expected.slice(0, limit + 1);

      const { current, former } = historyOf(record);
      const kept = unpack(former).map(({ template, number }) => [imageOf(template), number]);
      expect([[image, current!.number], ...kept]).toEqual(expected);
      expect(new Set([current!.id, ...(former?.ids ?? [])]).size).toBe(expected.length);
    }
  });
  fc.assert(property, RUN);
});

it('drops the oldest versions to fit the room that it is given', () => {
  const edits = fc.array(fc.record({ bytes: fc.nat(3000), room: fc.integer({ min: -100, max: 12_000 }) }));
  const property = fc.property(edits, (steps) => {
    let record = write(undefined, deployment({ image: 'first' }));
    for (const [at, { bytes, room }] of steps.entries()) {
      record = write(record, deployment({ image: `${at}`, args: [noise(at, bytes)] }), room);
      const { latest, former } = historyOf(record);
      const numbers = unpack(former).map(({ number }) => number);
      expect(former?.brotli.length ?? 0).toBeLessThanOrEqual(Math.max(0, room));
      expect(numbers).toEqual(numbers.map((_, age) => latest - 1 - age));
      if (room > 5000) expect(numbers).not.toEqual([]);
    }
  });
  fc.assert(property, RUN);
});

it('keeps at most 100 former versions, and 1 MiB of them, whatever the limit', () => {
  const after = (edits, args) => {
    let record;
    for (let at = 0; at < edits; at++)
      record = write(record, deployment({ image: `${at}`, args }, { revisionHistoryLimit: 1000 }));
    return historyOf(record).former!.ids.length;
  };
  expect(after(110, [])).toBe(100);
  expect(after(6, ['x'.repeat(300_000)])).toBe(3);
});

it('makes no version of an edit that only spells out a default', () => {
  const first = write(undefined, deployment({ image: 'a:1' }));
  const second = write(first, deployment({ image: 'a:1', imagePullPolicy: 'IfNotPresent', tty: false }));
  expect(historyOf(second)).toEqual(historyOf(first));
});
