import fc from 'fast-check';
import { expect, it } from 'vitest';
import { canonicalJson, parseJson, stringifyInSteps } from './json.js';
import { atOnce } from './steps.js';
import { document, orRefusal, SEEDED } from './testing/arbitraries.js';

it('parses what JSON.stringify writes', () => {
  fc.assert(
    fc.property(document, (value) => canonicalJson(parseJson(JSON.stringify(value))) === canonicalJson(value)),
    SEEDED,
  );
});

it('writes in steps what JSON.stringify writes', () => {
  fc.assert(
    fc.property(
      document,
      fc.nat(5),
      (value, depth) => atOnce(stringifyInSteps(value, depth)) === JSON.stringify(value),
    ),
    SEEDED,
  );
});

it('refuses too many values before it parses them', () => {
  expect(() => parseJson('[1,2,3,4, this is never read', undefined, 3)).toThrow('values');
  expect(parseJson('[",,,,"]', undefined, 3)).toEqual([',,,,']);
});

it('parses or refuses any text', () => {
  const text = fc
    .array(fc.constantFrom('{', '}', '[', ']', '"', '\\', ':', ',', '"a"', '1', ' '))
    .map((parts) => parts.join(''));
  fc.assert(
    fc.property(text, (input) => orRefusal(() => parseJson(input, () => undefined))),
    SEEDED,
  );
});

it('reports a repeated key by its path, and takes the last', () => {
  const repeated: string[] = [];
  expect(parseJson('{"a":[{},{"b":1,"b":2}],"b":"\\":"}', (field) => repeated.push(field))).toEqual({
    a: [{}, { b: 2 }],
    b: '":',
  });
  expect(repeated).toEqual(['a[1].b']);
});

it('names the integer that it cannot keep exactly', () => {
  expect(() => parseJson('{"a":[9007199254740993]}')).toThrow(/^a\[0\]: an integer beyond/);
});
