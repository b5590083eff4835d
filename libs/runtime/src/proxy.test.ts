import fc from 'fast-check';
import { expect, it } from 'vitest';
import { proxyUrlFor } from './proxy.js';

const PROXY = 'http://proxy.test:3128/';

it.each([
  ['https://a.test', { HTTPS_PROXY: 'proxy.test:3128' }, PROXY],
  ['https://a.test', { HTTPS_PROXY: '', https_proxy: PROXY }, PROXY],
  ['https://a.test', { HTTPS_PROXY: PROXY, https_proxy: 'other.test' }, PROXY],
  ['https://a.test', { HTTPS_PROXY: 'https://me:pw@proxy.test' }, 'https://me:pw@proxy.test/'],
  ['https://a.test', { HTTP_PROXY: PROXY }, undefined],
  ['http://a.test', { HTTP_PROXY: PROXY }, PROXY],
  ['https://a.test', { HTTPS_PROXY: PROXY, no_proxy: 'a.test' }, undefined],
  ['https://localhost', { HTTPS_PROXY: PROXY }, undefined],
  ['https://127.0.0.2', { HTTPS_PROXY: PROXY }, undefined],
  ['https://[::1]', { HTTPS_PROXY: PROXY }, undefined],
])('reaches %s with %j by %s', (url, env, proxy) => expect(proxyUrlFor(url, env)).toBe(proxy));

it.each([
  ['*', 'a.test', undefined],
  ['a.test', 'a.test', 'aa.test'],
  ['b.test, A.test', 'x.a.test', 'test'],
  ['.a.test', 'x.a.test', 'a.test'],
  ['*.a.test', 'x.a.test', 'a.test'],
  ['a.test:443', 'a.test', 'a.test:8443'],
  ['192.0.2.0/24', '192.0.2.9:8443', '192.0.3.9'],
  ['192.0.2.0/99,,192.0.2.1', '192.0.2.1', '192.0.2.2'],
  ['2.1,192.0.2.2:1', '192.0.2.2:1', '192.0.2.1'],
  ['2001:db8::/32', '[2001:db8::5]', '[2001:db9::5]'],
  ['2001:db8:0::5', '[2001:db8::5]', '[2001:db8::6]'],
  ['[2001:db8::5]:1', '[2001:db8::5]:1', '[2001:db8::5]'],
])('NO_PROXY=%s covers %s, and not %s', (NO_PROXY, direct, proxied) => {
  const env = { HTTPS_PROXY: PROXY, NO_PROXY };
  expect(proxyUrlFor(`https://${direct}`, env)).toBeUndefined();
  if (proxied) expect(proxyUrlFor(`https://${proxied}`, env)).toBe(PROXY);
});

it('names a malformed variable without repeating its password', () => {
  expect(() => proxyUrlFor('https://a.test', { HTTPS_PROXY: 'me:secret@[' })).toThrow(/^HTTPS_PROXY (?!.*secret)/);
});

it('lets no entry of NO_PROXY spoil the others', () => {
  const junk = fc.string({ unit: fc.constantFrom(...'019af.:/[]*,% ') });
  fc.assert(
    fc.property(junk, fc.ipV4(), (entry, address) => {
      const env = { HTTPS_PROXY: PROXY, NO_PROXY: `${entry},${address}/32` };
      expect(proxyUrlFor(`https://${address}`, env)).toBeUndefined();
    }),
    { seed: 18, numRuns: 500 },
  );
});
