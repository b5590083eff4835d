import fc from 'fast-check';
import { expect, it } from 'vitest';
import { merged } from './merge.js';

const text = (lines) => `${lines.flat().join('\n')}\n`;
const BASE = [...'abcdefgh'];

it("keeps both people's changes to different lines", () => {
  const edit = fc.record({ at: fc.nat(BASE.length - 1), count: fc.nat(3) });
  fc.assert(
    fc.property(edit, edit, (theirs, mine) => {
      fc.pre(theirs.at !== mine.at);
      const edited = (...edits) =>
        text(
          BASE.map(
            (line, at) =>
              edits
                .filter((each) => each.at === at)
                .map(({ count }) => Array.from({ length: count }, (_, n) => line + n))[0] ?? line,
          ),
        );
      expect(merged(text(BASE), edited(theirs), edited(mine))).toBe(edited(theirs, mine));
    }),
    { seed: 1, numRuns: 300 },
  );
});

it('takes a change that both made once, and needs no final newline', () => {
  expect(merged('a\nb\n', 'x\nb\n', 'x\nb\nc')).toBe('x\nb\nc\n');
});

it.each([
  ['a\nx\nc\n', 'a\ny\nc\n'],
  ['a\nc\n', 'a\ny\nc\n'],
  ['a\nb\nx\nc\n', 'a\nb\ny\nc\n'],
])('refuses to choose between %j and %j', (theirs, mine) => {
  expect(merged('a\nb\nc\n', theirs, mine)).toBeUndefined();
});
