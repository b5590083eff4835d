import fc from 'fast-check';
import { expect, it } from 'vitest';
import { spansOf, visible } from './text.js';

it('spells out controls and marks that reorder text', () => {
  expect(visible('a\u001b[2J\u202eb\n\t')).toBe('a\\u001b[2J\\u202eb\n\t');
});

it('finds links and code, and leaves the punctuation after a link', () => {
  expect(spansOf('run `x`, or see https://a.example/b?c=d.')).toEqual([
    { type: 'text', text: 'run ' },
    { type: 'code', text: 'x' },
    { type: 'text', text: ', or see ' },
    { type: 'link', text: 'https://a.example/b?c=d' },
    { type: 'text', text: '.' },
  ]);
});

it('links only http and https, and drops nothing but backticks', () => {
  const pieces = fc.oneof(
    fc.constantFrom('http://', 'https://', 'javascript:', 'data:', '//', '`', ' ', 'a.b', '\u202e'),
    fc.string(),
  );
  fc.assert(
    fc.property(fc.array(pieces), (parts) => {
      const spans = spansOf(parts.join(''));
      for (const { type, text } of spans) if (type === 'link') expect(new URL(text).protocol).toMatch(/^https?:$/);
      expect(spans.map(({ type, text }) => (type === 'code' ? `\`${text}\`` : text)).join('')).toBe(
        visible(parts.join('')),
      );
    }),
    { seed: 1, numRuns: 500 },
  );
});
