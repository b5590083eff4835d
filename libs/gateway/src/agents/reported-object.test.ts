import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseObject, storableText } from './reported-object.js';

const value = fc.constantFrom('a', 'b1', '10.0.0.1', 'a:b', '-', 'a\nb', '\0', 'a\0b', '\\n', 'é', 'x'.repeat(70));
const extra = fc.constantFrom(
  () => '',
  (text) => `,"labels":{"ip":"${text}"}`,
  (text) => `,"annotations":{"hostname":"${text}"}`,
  (text) => `,"managedFields":[{"uid":"${text}"}]`,
);

it('takes or refuses an object that follows others of its shape as it would the first', () => {
  fc.assert(
    fc.property(value, extra, value, fc.constantFrom('ConfigMap//a', 'ConfigMap//b'), (uid, more, other, key) => {
      const text = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","uid":"${uid}"${more(other)}}}`;
      expect(storableText(text, key)?.toString()).toBe(JSON.stringify(parseObject(text, key)));
    }),
    { seed: 19, numRuns: 2000 },
  );
});
