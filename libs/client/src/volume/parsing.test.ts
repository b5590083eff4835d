import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseChecksums } from './download.js';
import { pathInVolume } from './paths.js';
import { untilReport } from './run-script.js';

const SEEDED = { seed: 1, numRuns: 300 };
const MARK = 'abab-mark';
const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units) });

async function read(text, size) {
  const chunks = text.match(new RegExp(`.{1,${size}}`, 'gs')) ?? [];
  const reading = untilReport(Readable.from(chunks.map((chunk) => Buffer.from(chunk))), MARK);
  for (let output = ''; ;) {
    const { done, value } = await reading.next();
    if (done) return { output, report: value };
    output += value.toString();
  }
}

it("parts a script's output from its report however it arrives, and finds no report in a stream that is cut", async () => {
  const cases = [textOf('a', 'b', 'ab', '-', '\n'), fc.integer({ min: 1, max: 20 }), fc.nat()] as const;
  const isParted = fc.asyncProperty(...cases, async (output, size, cut) => {
    const sent = `${output}${MARK}0 ${MARK}`;
    expect(await read(sent, size)).toEqual({ output, report: '0 ' });
    expect((await read(sent.slice(0, cut % sent.length), size)).report).toBeUndefined();
  });
  await fc.assert(isParted, SEEDED);
});

it("reads any name in BusyBox's checksums and in GNU's", () => {
  const names = fc.uniqueArray(textOf('a', 'n', ' ', '\\', '\n', '\r', '*').map((name) => `./${name}`));
  const sumOf = (name) => createHash('sha1').update(name).digest('hex');
  const busybox = (name) => `${sumOf(name)}  ${name}\n`;
  const gnu = (name) => {
    const escaped = JSON.stringify(name).slice(1, -1);
    return `${escaped === name ? '' : '\\'}${sumOf(name)}  ${escaped}\n`;
  };
  const isRead = fc.property(names, fc.constantFrom(busybox, gnu), (all, line) => {
    expect([...parseChecksums(all.map(line).join(''))]).toEqual(all.map((name) => [name, sumOf(name)]));
  });
  fc.assert(isRead, SEEDED);
});

it('refuses a path that climbs above the root of the volume, and makes any other plain', () => {
  const isPlain = fc.property(fc.array(fc.constantFrom('a', '..', '.', '', '...')), (steps) => {
    const kept = [];
    const climbsOut = steps.some((step) => {
      if (step === '..') return kept.pop() === undefined;
      if (step !== '.' && step !== '') kept.push(step);
      return false;
    });
    if (climbsOut) expect(() => pathInVolume(steps.join('/'))).toThrow('leads out of the volume');
    else expect(pathInVolume(steps.join('/'))).toBe(kept.join('/'));
  });
  fc.assert(isPlain, SEEDED);
});
