import fc from 'fast-check';
import { expect, it } from 'vitest';
import { compaction } from './compaction.js';
import { liveOf, SharedText } from './shared-text.js';

const field = fc.oneof(fc.constantFrom('uid', 'ip', 'clusterIPs', 'lastUpdateTime', '"uid":"'), fc.string());
const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('', 'a\nb', 'a\\', '"uid":"x"'));
const objects = fc.letrec((tie) => ({
  value: fc.oneof({ depthSize: 'small' }, text, fc.array(text, { maxLength: 2 }), tie('object')),
  object: fc.dictionary(field, tie('value'), { maxKeys: 4 }),
})).object;

/** The values, as a watch cache would hold them after reading the records in this order. */
function read(...records) {
  const [compact, held] = [compaction(), new Map()];
  for (const [key, text] of records) {
    const value = JSON.parse(text);
    compact({ collection: key.split('/')[0], key, value }, held);
    held.set(key, { value });
  }
  return held;
}

const REPORT = 'reports:ConfigMap/shop/a/uid';

it('leaves the JSON of a report as it was, however its object is spaced', () => {
  fc.assert(
    fc.property(objects, fc.constantFrom(0, 2), (object, indent) => {
      const stored = JSON.stringify({ digest: 'd', state: 'Applied', object: JSON.stringify(object, null, indent) });
      const report = read([REPORT, stored]).get(REPORT).value;
      expect(typeof report.object).toBe('object');
      expect(JSON.stringify(report)).toBe(stored);
      expect(JSON.stringify(liveOf(report))).toBe(JSON.stringify(object));
    }),
    { seed: 19, numRuns: 300 },
  );
});

it('reads a report that was stored without its shape, whichever record comes first', () => {
  fc.assert(
    fc.property(objects, fc.boolean(), (object, isShapeFirst) => {
      const text = SharedText.of(JSON.stringify(object), 'ConfigMap/shop/a');
      const stored = JSON.stringify({ object: text.referringTo('first').referringTo('id'), state: 'Applied' });
      const records = [
        [REPORT, stored],
        ['report-shapes/id', JSON.stringify({ text: text.shape })],
      ];
      const report = read(...(isShapeFirst ? records.toReversed() : records)).get(REPORT).value;
      expect([JSON.stringify(report), report.object.toString()]).toEqual([stored, JSON.stringify(object)]);
      expect(liveOf(read(records[0]).get(REPORT).value)).toBeUndefined();
    }),
    { seed: 19, numRuns: 300 },
  );
});

it('gives a text the same shape whichever report of its object came before', () => {
  const value = fc.constantFrom('', 'a', 'bb', 'a\\', '"', 'é');
  const alike = fc.record({ uid: value, name: value, ip: value, clusterIPs: fc.array(value, { maxLength: 2 }) });
  let fresh = 0;
  fc.assert(
    fc.property(fc.array(alike, { minLength: 2 }), (reports) => {
      for (const json of reports.flatMap((one) => [one, { ...one, uid: 'other' }]).map((one) => JSON.stringify(one))) {
        const text = SharedText.of(json, 'ConfigMap/shop/a');
        expect([text.toString(), text.shape]).toEqual([json, SharedText.of(json, `ConfigMap/shop/${fresh++}`).shape]);
      }
    }),
    { seed: 19, numRuns: 200 },
  );
});
