import fc from 'fast-check';
import { expect, it } from 'vitest';
import { canonicalJson } from './json.js';
import { document, objectsOver, orRefusal, SEEDED } from './testing/arbitraries.js';
import { parseYaml, parseYamlDocuments, toYaml } from './yaml.js';

it.each([
  ['0644', 420],
  ['0x1F', 31],
  ['1_000', 1000],
  ['yes', true],
  ['Off', false],
  ['"yes"', 'yes'],
  ['~', null],
  ['2030-01-01', '2030-01-01'],
  ['1:30', '1:30'],
  ['500m', '500m'],
  ['!!str 1', '1'],
])('reads %s as Kubernetes does', (text, value) => {
  expect(parseYaml(`a: ${text}`)).toEqual({ a: value });
});

it('merges anchors, and skips empty documents', () => {
  expect(parseYamlDocuments('\uFEFF---\r\n# none\r\n---\r\na: &x {b: 1, c: 2}\r\nd: {<<: *x, c: 3}\r\n')).toEqual([
    { a: { b: 1, c: 2 }, d: { b: 1, c: 3 } },
  ]);
});

it('names the line of a syntax error', () => {
  expect(() => parseYaml('a: 1\n\tb: 2')).toThrow(/line 2/);
});

it('reads back what it writes', () => {
  const lookalikes = [
    'y',
    'no',
    '0644',
    '1e3',
    '0X1F',
    '<<',
    'null',
    '~',
    '.inf',
    '1_0',
    '+1',
    '-0o7',
    '.5',
    'a: b',
    ' a',
    'a\n',
  ];
  const source = fc.oneof(document, objectsOver(lookalikes, fc.constantFrom(...lookalikes)));
  fc.assert(
    fc.property(source, (value) => void expect(canonicalJson(parseYaml(toYaml(value)))).toBe(canonicalJson(value))),
    SEEDED,
  );
});

it('parses or refuses any text', () => {
  const token = fc.constantFrom(
    'a',
    ': ',
    '\n',
    '  ',
    '- ',
    '[',
    ']',
    '{',
    '}',
    ',',
    '&x ',
    '*x',
    '<<',
    '? ',
    '|',
    '"',
    "'",
    '!!int ',
    '---',
    '#',
    '%',
    '\\',
  );
  fc.assert(
    fc.property(fc.array(token, { maxLength: 30 }), (tokens) => orRefusal(() => parseYamlDocuments(tokens.join('')))),
    SEEDED,
  );
});
