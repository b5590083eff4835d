import fc from 'fast-check';
import { expect, it } from 'vitest';
import { checkPath } from './proxy-path.js';

const pieces = [
  '/',
  '/',
  '/',
  'api',
  'v1',
  'namespaces',
  'a',
  'pods',
  '.',
  '..',
  '%2e',
  '%2E',
  '%2f',
  '%5C',
  '%',
  '%41',
  '\\',
  '?',
  '#',
  ';',
  '&',
  'watch=1',
  ' ',
  'é',
];
const urls = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => `/api/v1/${parts.join('')}`);

it('sends a path that no server would resolve to another, or refuses it', () => {
  let sent = 0;
  fc.assert(
    fc.property(urls, (url) => {
      let checked;
      try {
        checked = checkPath('GET', url);
      } catch (error) {
        return void expect(error.code).toBe(400);
      }
      sent++;
      const resolved = new URL(checked.path, 'https://cluster');
      expect(resolved.pathname).toBe(checked.path.split('?')[0]);
      expect(decodeURIComponent(resolved.pathname).split('/')).toHaveLength(resolved.pathname.split('/').length);
      expect(checkPath('GET', resolved.pathname + resolved.search).info).toEqual(checked.info);
      expect(resolved.search).not.toContain(';');
    }),
    { seed: 17, numRuns: 2000 },
  );
  expect(sent).toBeGreaterThan(100);
});
