import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseFieldSelector } from './field-selector.js';
import { formatLabelSelector, matchesLabelSelector, parseLabelSelector } from './label-selector.js';
import { orRefusal, SEEDED } from './testing/arbitraries.js';

const key = fc.constantFrom('a', 'x.io/b', 'constructor', 'in');
const value = fc.constantFrom('1', 'b', 'notin');
const labels = fc.dictionary(key, value);
const expression = fc.oneof(
  fc.record({ key, operator: fc.constantFrom('In', 'NotIn'), values: fc.array(value, { minLength: 1 }) }),
  fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
);

it('selects the same labels after a selector is written out and read back', () => {
  const selector = fc.record(
    { matchLabels: labels, matchExpressions: fc.array(expression, { maxLength: 2 }) },
    { requiredKeys: [] },
  );
  const agrees = fc.property(selector, labels, (original, set) => {
    return (
      matchesLabelSelector(parseLabelSelector(formatLabelSelector(original)), set) ===
      matchesLabelSelector(original, set)
    );
  });
  fc.assert(agrees, SEEDED);
});

it('does not find a label in the prototype', () => {
  expect(matchesLabelSelector(parseLabelSelector('constructor'), {})).toBe(false);
});

it('reads any value back from an escaped field selector', () => {
  const survives = fc.property(fc.string(), (text) => {
    expect(parseFieldSelector(`a!=${text.replace(/[\\,=]/g, '\\$&')}`)).toEqual([
      { field: 'a', value: text, equal: false },
    ]);
  });
  fc.assert(survives, SEEDED);
});

it.each([parseLabelSelector, parseFieldSelector])('parses or refuses any text: %o', (parse) => {
  const token = fc.constantFrom(
    'a',
    '1',
    ' ',
    ',',
    '=',
    '==',
    '!',
    '!=',
    '(',
    ')',
    ' in ',
    'notin',
    '<',
    '>',
    '\\',
    '/',
    'é',
  );
  fc.assert(
    fc.property(fc.array(token), (tokens) => orRefusal(() => parse(tokens.join('')))),
    SEEDED,
  );
});
