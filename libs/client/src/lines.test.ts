import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { linesOf } from './lines.js';

async function collect(chunks: Buffer[]): Promise<string[]> {
  const lines: string[] = [];
  for await (const line of linesOf(Readable.from(chunks))) lines.push(line);
  return lines;
}

it('gives the same lines wherever the bytes are split, even inside a character', async () => {
  const line = fc.string({ unit: 'binary' }).filter((text) => !text.includes('\n'));
  await fc.assert(
    fc.asyncProperty(fc.array(line), line, fc.array(fc.nat(200)), async (lines, unfinished, cuts) => {
      const bytes = Buffer.from([...lines, unfinished].join('\n'));
      const starts = [0, ...cuts.sort((a, b) => a - b)];
      const chunks = starts.map((start, index) => bytes.subarray(start, starts[index + 1]));
      expect(await collect(chunks)).toEqual(unfinished ? [...lines, unfinished] : lines);
    }),
    { seed: 1 },
  );
});

it('refuses a line that never ends', async () => {
  await expect(collect(Array(17).fill(Buffer.alloc(1024 * 1024)))).rejects.toThrow('a line is over');
});
