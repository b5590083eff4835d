import { execFileSync } from 'node:child_process';
import { shellWord } from '@umbra/overview';
import fc from 'fast-check';
import { afterEach, expect, it, vi } from 'vitest';
import { drawTree } from './branches.js';
import { paint, printable, printableLines, table } from './text.js';

const hostile = fc.string({ unit: fc.oneof(fc.constantFrom(...'\x1b\x07\r\n\x9b\x7f\u202e\'"$`\\ '), fc.string()) });

afterEach(() => vi.unstubAllEnvs());

it('leaves nothing that a terminal would obey, and keeps the meaning of JSON', () => {
  fc.assert(
    fc.property(hostile, (text) => {
      expect(printable(text)).not.toMatch(/[\p{Cc}\u202e]/u);
      expect(JSON.parse(printableLines(JSON.stringify({ text }, undefined, 2)))).toEqual({ text });
    }),
    { seed: 1 },
  );
  expect(printable('naïve\t日本 \x1b[2J')).toBe('naïve\t日本 \\u001b[2J');
});

it('quotes any text as one word of a real shell', () => {
  const words = fc.sample(hostile, { seed: 1, numRuns: 200 });
  const printed = execFileSync('sh', ['-c', `printf '%s\\0' ${words.map(shellWord).join(' ')}`]).toString();
  expect(printed.split('\0').slice(0, -1)).toEqual(words);
});

it('colours only a terminal, and not under NO_COLOR', () => {
  const terminal = { isTTY: true } as NodeJS.WriteStream;
  vi.stubEnv('TERM', 'xterm').stubEnv('NO_COLOR', '');
  expect(paint('red', 'x', terminal)).toBe('\x1b[31mx\x1b[0m');
  expect(paint('red', 'x', { isTTY: false } as NodeJS.WriteStream)).toBe('x');
  vi.stubEnv('NO_COLOR', '1');
  expect(paint('red', 'x', terminal)).toBe('x');
});

it('keeps each row of a table on one line', () => {
  expect(
    table([
      ['NAME', 'NOTE'],
      ['c1', 'a\nb'],
    ]),
  ).toEqual(['NAME   NOTE', 'c1     a\\u000ab']);
});

it('draws a tree', () => {
  const leaf = (label: string) => ({ label, children: [] });
  const lines = drawTree({ label: 'a', children: [{ label: 'b', children: [leaf('c')] }, leaf('d')] });
  expect(lines).toEqual(['a', '├── b', '│   └── c', '└── d']);
});
