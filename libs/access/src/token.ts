import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';

const hashOf = (secret: string): Buffer => createHash('sha256').update(secret).digest();

/** A token carries its Token's name, so that it is found without a search. Only the hash is stored. */
export function mintToken(name: string): { token: string; hash: string } {
  const secret = randomBytes(24).toString('hex');
  return { token: `umbra_${name}_${secret}`, hash: hashOf(secret).toString('hex') };
}

export function parseToken(token: string): { name: string; secret: string } | undefined {
  const [, name, secret] = /^umbra_([a-z0-9.-]{1,253})_([0-9a-f]{48})$/.exec(token) ?? [];
  return name && secret ? { name, secret } : undefined;
}

export function secretMatches(secret: string, hash: string): boolean {
  const expected = Buffer.from(hash, 'hex');
  return expected.length === 32 && timingSafeEqual(hashOf(secret), expected);
}
