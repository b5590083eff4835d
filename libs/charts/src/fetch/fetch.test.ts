import fc from 'fast-check';
import { rcompare } from 'semver';
import { describe, expect, it } from 'vitest';
import { isWithin, parseRepositories } from './allowed.js';
import { chooseVersion } from './versions.js';

describe('the repositories that are allowed', () => {
  const allowed = parseRepositories([
    'https://charts.example/team',
    'oci://registry.example/team',
    'oci://whole.example',
  ]);

  it.each([
    ['https://charts.example/team/index.yaml', true],
    ['https://charts.example:443/team/a/b.tgz?signature=a%2Fb', true],
    ['https://charts.example/teammate/index.yaml', false],
    ['http://charts.example/team/index.yaml', false],
    ['https://charts.example.other.example/team/index.yaml', false],
    ['https://charts.example@other.example/team/index.yaml', false],
    ['https://registry.example/v2/team/web/tags/list', true],
    ['https://registry.example/v2/other/web/tags/list', false],
    ['https://whole.example/token', true],
  ])('%s: %s', (url, expected) => expect(isWithin(allowed, new URL(url))).toBe(expected));

  it('have no path that a server could resolve to another folder', () => {
    const steps = fc.array(fc.constantFrom('/', 'team', 'a', '..', '%2e', '%2E%2e', '%2f', '%5C', '\\', '%252f', ';'), {
      maxLength: 8,
    });
    fc.assert(
      fc.property(steps, (parts) => {
        const url = new URL(`https://charts.example/team/${parts.join('')}`);
        const lenient = decodeURIComponent(decodeURIComponent(url.pathname)).replace(/;[^/]*/g, '');
        if (isWithin(allowed, url))
          expect(`${new URL(`https://charts.example${lenient}`).pathname}/`).toMatch(/^\/team\//);
      }),
      { seed: 17, numRuns: 2000 },
    );
  });

  it.each(['charts.example', 'file:///charts', 'https://user:password@charts.example'])('cannot be %s', (entry) => {
    expect(() => parseRepositories([entry])).toThrow('is not an http');
  });
});

describe('the version that is chosen', () => {
  const offered = ['v1.2.0', '1.10.0', '2.0.0-rc.1', 'latest', '1.9.1+build.5'];

  it.each([
    ['', '1.10.0'],
    ['1.2.0', 'v1.2.0'],
    ['~1.9', '1.9.1+build.5'],
    ['>=1.0.0, <1.10.0', '1.9.1+build.5'],
    ['>=2.0.0-0', '2.0.0-rc.1'],
  ])('for %j is %s', (wanted, expected) => expect(chooseVersion('web', offered, wanted)).toBe(expected));

  it('is the highest, in whatever order they are listed', () => {
    const version = fc.tuple(fc.nat(12), fc.nat(12), fc.nat(12)).map((parts) => parts.join('.'));
    fc.assert(
      fc.property(
        fc.array(version, { minLength: 1 }),
        (all) => void expect(chooseVersion('web', all)).toBe(all.toSorted(rcompare)[0]),
      ),
      { seed: 17 },
    );
  });
});
