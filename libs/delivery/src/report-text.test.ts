import fc from 'fast-check';
import { expect, it } from 'vitest';
import { compactRecord, liveOf, SharedText } from './report-text.js';

const field = fc.oneof(fc.constantFrom('uid', 'ip', 'clusterIPs', 'lastUpdateTime', '"uid":"'), fc.string());
const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('', 'a\nb', 'a\\', '"uid":"x"'));
const objects = fc.letrec((tie) => ({
  value: fc.oneof({ depthSize: 'small' }, text, fc.array(text, { maxLength: 2 }), tie('object')),
  object: fc.dictionary(field, tie('value'), { maxKeys: 4 }),
})).object;

it('leaves the JSON of a report as it was, however its object is spaced', () => {
  fc.assert(
    fc.property(objects, fc.constantFrom(0, 2), (object, indent) => {
      const stored = JSON.stringify({ digest: 'd', state: 'Applied', object: JSON.stringify(object, null, indent) });
      const report = JSON.parse(stored);
      compactRecord('reports:ConfigMap/shop/a/uid', report);
      expect(typeof report.object).toBe('object');
      expect(JSON.stringify(report)).toBe(stored);
      expect(JSON.stringify(liveOf(report))).toBe(JSON.stringify(object));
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
        const text = new SharedText(json, 'ConfigMap/shop/a');
        expect([text.toString(), text.shape]).toEqual([json, new SharedText(json, `ConfigMap/shop/${fresh++}`).shape]);
      }
    }),
    { seed: 19, numRuns: 200 },
  );
});
