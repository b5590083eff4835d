import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { unauthorized } from '@umbra/kube';
import { parse, serialize } from 'cookie';

/** A browser keeps 4,096 bytes of a cookie, and an ID token with many groups is longer. */
const PIECE_LENGTH = 3800;
const MAX_PIECES = 4;
const [KEY_BYTES, NONCE_BYTES, TAG_BYTES] = [32, 12, 16];
export const MAX_SEALED_BYTES = (PIECE_LENGTH * MAX_PIECES * 3) / 4 - NONCE_BYTES - TAG_BYTES;

/**
 * A secret that is split between a cookie, which script cannot read, and a proof, which other origins cannot. The cookie
 * holds it encrypted, and the proof is the key. The server keeps nothing, so any replica can open it, also after a
 * restart. Cookies go to every port of a host, so whatever else runs there sees only ciphertext.
 */
export class SealedCookie {
  readonly #names: string[];
  readonly #isSecure: boolean;

  constructor(name: string, isSecure: boolean) {
    this.#names = Array.from({ length: MAX_PIECES }, (_, at) => `${isSecure ? '__Host-' : ''}${name}-${at}`);
    this.#isSecure = isSecure;
  }

  seal(secret: string): { proof: string; setCookie: string[] } {
    if (Buffer.byteLength(secret) > MAX_SEALED_BYTES)
      throw unauthorized(`the token is over ${MAX_SEALED_BYTES} bytes, which is more than cookies can hold`);
    const [key, nonce] = [randomBytes(KEY_BYTES), randomBytes(NONCE_BYTES)];
    const cipher = createCipheriv('aes-256-gcm', key, nonce);
    const encrypted = Buffer.concat([cipher.update(secret), cipher.final()]);
    const sealed = Buffer.concat([nonce, cipher.getAuthTag(), encrypted]);
    return { proof: key.toString('base64url'), setCookie: this.#headers(sealed.toString('base64url')) };
  }

  /** Nothing, unless both halves are there and belong together. */
  open(cookieHeader = '', proof = ''): string | undefined {
    const cookies = parse(cookieHeader);
    const sealed = Buffer.from(this.#names.map((name) => cookies[name] ?? '').join(''), 'base64url');
    try {
      const key = Buffer.from(proof, 'base64url');
      const decipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAuthTag(sealed.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }

  /** The values of Set-Cookie that remove it. */
  clear(): string[] {
    return this.#headers('');
  }

  #headers(value: string): string[] {
    return this.#names.map((name, at) => {
      const piece = value.slice(at * PIECE_LENGTH, (at + 1) * PIECE_LENGTH);
      const maxAge = piece === '' ? 0 : undefined;
      return serialize(name, piece, { httpOnly: true, secure: this.#isSecure, sameSite: 'strict', path: '/', maxAge });
    });
  }
}
