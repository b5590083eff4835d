import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { pack } from 'tar-stream';
import { expect, it, onTestFinished } from 'vitest';
import { unpack } from './unpack.js';

const top = { name: './', type: 'directory' };
const file = (name) => ({ name, type: 'file' });
const symlink = (name, linkname) => ({ name, type: 'symlink', linkname });

function archiveOf(headers) {
  const archive = pack();
  for (const header of headers) archive.entry({ ...header }, header.type === 'file' ? 'sent' : undefined);
  archive.finalize();
  return buffer(archive);
}

/** A destination that lies deeper than any name here can climb, beside a file that must stay as it is. */
function surroundings() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'umbra-unpack-')));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const parent = join(root, '1/2/3/4/5');
  mkdirSync(parent, { recursive: true });
  writeFileSync(join(parent, 'a'), 'mine');
  const target = join(parent, 'copy');
  const outside = () => [
    readdirSync(root, { recursive: true }).filter((name) => !join(root, name).startsWith(target)),
    readFileSync(join(parent, 'a'), 'utf8'),
  ];
  return { parent, target, outside };
}

it('writes nothing outside its target, and makes no link that leads out, whatever the archive holds', async () => {
  const { parent, target, outside } = surroundings();
  const before = outside();
  const steps = fc.array(fc.constantFrom('a', 'a', 'b', '..', '.'), { minLength: 1, maxLength: 3 });
  const path = fc
    .tuple(fc.constantFrom('./', './', './', '', `${parent}/`), steps)
    .map(([start, rest]) => start + rest.join('/'));
  const entry = fc.record({
    name: path,
    type: fc.constantFrom('file', 'directory', 'symlink', 'link'),
    linkname: path,
  });
  let unpacked = 0;
  const staysInside = fc.asyncProperty(fc.array(entry, { maxLength: 5 }), async (entries) => {
    await unpack(Readable.from([await archiveOf([top, ...entries])]), target).then(
      () => (unpacked += entries.length),
      () => undefined,
    );
    expect(outside()).toEqual(before);
    for (const found of readdirSync(target, { recursive: true, withFileTypes: true })) {
      const place = join(found.parentPath, found.name);
      if (existsSync(place)) expect(`${realpathSync(place)}/`.startsWith(`${target}/`)).toBe(true);
    }
    rmSync(target, { recursive: true });
  });
  await fc.assert(staysInside, { seed: 1, numRuns: 400 });
  expect(unpacked).toBeGreaterThan(10);
});

it.each([
  ['climbs out', [top, file('./../a')]],
  ['goes through a link', [top, { name: './d', type: 'directory' }, symlink('./l', 'd'), file('./l/a')]],
  ['follows a single file', [file('./a'), file('./b')]],
  ['is a link in place of the whole', [symlink('./a', '..')]],
])('refuses an entry that %s', async (_, headers) => {
  const unpacking = unpack(Readable.from([await archiveOf(headers)]), surroundings().target);
  await expect(unpacking).rejects.toMatchObject({ reason: 'BadPath' });
});

it('skips a link that may lead out, and says so', async () => {
  const { target } = surroundings();
  const warnings = [];
  const archive = await archiveOf([top, symlink('./here', '.'), symlink('./up', 'here/..'), symlink('./out', '../a')]);
  await unpack(Readable.from([archive]), target, { onWarning: (warning) => warnings.push(warning) });
  expect(readdirSync(target)).toEqual(['here']);
  expect(warnings).toEqual([expect.stringContaining('skipped ./up'), expect.stringContaining('skipped ./out')]);
});

it.each([0, 100, 514])('fails on an archive of one file that ends after %i bytes', async (length) => {
  const archive = await archiveOf([file('./a')]);
  await expect(unpack(Readable.from([archive.subarray(0, length)]), surroundings().target)).rejects.toThrow();
});

it("takes a directory's contents in several archives, or in none", async () => {
  const [several, none] = [surroundings().target, surroundings().target];
  const archives = [await archiveOf([file('./a')]), await archiveOf([file('./b')])];
  await unpack(Readable.from(archives), several, { isContents: true });
  await unpack(Readable.from([]), none, { isContents: true });
  expect([readdirSync(several), readdirSync(none)]).toEqual([['a', 'b'], []]);
});
