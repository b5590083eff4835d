import fc from 'fast-check';
import pg from 'pg';
import { expect, it } from 'vitest';
import { hostsOf } from './url.js';

const read = (connectionString) => new pg.Client({ connectionString }) as any;
const tlsOf = (url) =>
  url && (!read(url).ssl ? 'plain' : read(url).ssl.rejectUnauthorized === false ? 'TLS' : 'verified');

it.each([
  ['', undefined, ['TLS', 'plain']],
  ['?uselibpqcompat=true', undefined, ['TLS', 'plain']],
  ['', 'require', ['verified', undefined]],
  ['?sslmode=disable', 'require', ['plain', undefined]],
  ['?sslmode=prefer', undefined, ['verified', undefined]],
  ['', 'prefer', ['verified', undefined]],
  ['?ssl=true', undefined, ['verified', undefined]],
  ['?sslmode=verify-ca', undefined, ['verified', undefined]],
  ['?sslmode=require&uselibpqcompat=true', undefined, ['TLS', undefined]],
])('tries "%s" with PGSSLMODE=%s as %j', (query, mode, tries) => {
  const [{ url, plainUrl }] = hostsOf(`postgres://me@db/umbra${query}`, mode);
  expect([url, plainUrl].map(tlsOf)).toEqual(tries);
});

it('gives each host the same login', () => {
  const host = fc.tuple(fc.constantFrom('db', '192.0.2.1', '2001:db8::1'), fc.integer({ min: 1, max: 65_535 }));
  fc.assert(
    fc.property(fc.string({ minLength: 1 }), fc.array(host, { minLength: 1 }), (password, hosts) => {
      const list = hosts.map(([name, port]) => `${name.includes(':') ? `[${name}]` : name}:${port}`).join();
      const found = hostsOf(`postgres://me:${encodeURIComponent(password)}@${list}/umbra`, undefined);
      expect(found.map(({ url }) => read(url)).map((each) => [each.host, each.port, each.password])).toEqual(
        hosts.map((each) => [...each, password]),
      );
    }),
    { seed: 18, numRuns: 100 },
  );
});
