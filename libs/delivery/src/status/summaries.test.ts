import fc from 'fast-check';
import { expect, it } from 'vitest';
import { inPages, SummaryKeys } from './summaries.js';

it('pages groups whole and in order, within what a record holds', () => {
  const sizes = fc.array(fc.oneof(fc.nat(100), fc.nat(200_000)), { maxLength: 130, size: 'max' });
  fc.assert(
    fc.property(sizes, (lengths) => {
      const groups = lengths.map((length, at) => ({ state: 'x'.repeat(length), count: at, first: [] }));
      const pages = inPages(groups);
      expect(pages.flat().map(({ count }) => count)).toEqual([...lengths.keys()]);
      for (const page of pages) expect(page.length > 0 && JSON.stringify(page).length < 300_000).toBe(true);
    }),
    { seed: 8, numRuns: 15 },
  );
});

it('reads back what a key is about, whatever the object is named', () => {
  fc.assert(
    fc.property(fc.nat(20), fc.nat(20), fc.string({ minLength: 1 }), (share, page, name) => {
      const keys = new SummaryKeys('division', share);
      const key = `ClusterRole.rbac.authorization.k8s.io//${name}`;
      expect(SummaryKeys.parse(keys.object(key, page))).toEqual({ key });
      expect(SummaryKeys.parse(keys.source(name))).toEqual({ sourceId: name });
      expect(SummaryKeys.parse(keys.answer)).toEqual({});
    }),
    { seed: 8 },
  );
});
