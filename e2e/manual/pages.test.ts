import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { builtProgram, run } from '../harness/index.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const anchorsOf = (path: string) =>
  [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

it.each(PAGES)('%s links only to what exists', (page) => {
  const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
  const broken = links.filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

it('lists every page in the README', () => {
  expect(PAGES.slice(1).filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});

it.each(['umbra-hub', 'umbra-agent'] as const)("lists exactly %s's flags in the reference", async (program) => {
  const { stdout } = await run(process.execPath, [builtProgram(program), '--help']);
  const section = read('docs/reference.md').split(`### ${program}\n`)[1]!.split(/^#/m)[0]!;
  expect(new Set(section.match(/(?<=`)--[a-z-]+/g))).toEqual(new Set(stdout.match(/(?<=^ {2})--[a-z-]+/gm)));
});

it('shows the client examples as the tests run them', () => {
  for (const name of readdirSync(join(ROOT, 'deploy/examples/client'))) {
    expect(read('docs/client.md')).toContain(read(`deploy/examples/client/${name}`));
  }
});
