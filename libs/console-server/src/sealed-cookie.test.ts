import fc from 'fast-check';
import { expect, it } from 'vitest';
import { MAX_SEALED_BYTES, SealedCookie } from './sealed-cookie.js';

const cookie = new SealedCookie('session', true);
const sentBack = (setCookie) => setCookie.map((header) => header.split(';')[0]).join('; ');

it('opens a secret of any allowed length with its own proof only, in cookies that a browser keeps', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: MAX_SEALED_BYTES }), (length) => {
      const secret = 's'.repeat(length);
      const [{ proof, setCookie }, other] = [cookie.seal(secret), cookie.seal(secret)];
      const header = sentBack(setCookie);
      expect([
        cookie.open(header, proof),
        cookie.open(header, other.proof),
        cookie.open(header),
        cookie.open('', proof),
      ]).toEqual([secret, undefined, undefined, undefined]);
      for (const each of setCookie) expect(each.length).toBeLessThan(4096);
    }),
    { seed: 1, examples: [[MAX_SEALED_BYTES]] },
  );
});

it('names the limit when a secret is too long', () => {
  expect(() => cookie.seal('s'.repeat(MAX_SEALED_BYTES + 1))).toThrow(`over ${MAX_SEALED_BYTES} bytes`);
});
