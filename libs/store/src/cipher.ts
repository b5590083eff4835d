import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { MAX_VALUE_BYTES, StoreRefused } from './store.js';

const ALGORITHM = 'aes-256-gcm';
const MARK = `${ALGORITHM}:`;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** The largest value, once it is sealed. */
export const MAX_SEALED_BYTES = MARK.length + 4 * Math.ceil((NONCE_BYTES + TAG_BYTES + MAX_VALUE_BYTES) / 3);

export interface Encryption {
  encryptionKeyFile: string;
  /** The prefixes of the keys whose values are encrypted. They are part of the store's format. */
  encrypted: readonly string[];
}

/** Encrypts the values that are secret. Each is tied to its key, so it cannot be moved to one that others may read. */
export class Cipher {
  /** Tells one encryption key from another, and gives away nothing about it. */
  readonly fingerprint: string;
  readonly #key: Buffer;
  readonly #encrypted: readonly string[];

  constructor(material: Buffer, encrypted: readonly string[]) {
    this.#encrypted = encrypted;
    const derive = (purpose: string): Buffer => Buffer.from(hkdfSync('sha256', material, '', `umbra ${purpose}`, 32));
    this.#key = derive('values');
    this.fingerprint = derive('fingerprint').toString('hex');
  }

  seal(key: string, value: string): string {
    if (!this.#isSecret(key)) return value;
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(ALGORITHM, this.#key, nonce).setAAD(Buffer.from(key));
    const body = [cipher.update(value, 'utf8'), cipher.final()];
    return MARK + Buffer.concat([nonce, cipher.getAuthTag(), ...body]).toString('base64');
  }

  unseal(key: string, stored: string): string {
    const value = this.open(key, stored);
    if (value !== undefined) return value;
    throw new StoreRefused(`the stored value of ${key} has been damaged or altered: restore a backup`);
  }

  /** Gives nothing if the value is damaged, or another key sealed it. */
  open(key: string, stored: string): string | undefined {
    if (!this.#isSecret(key)) return stored;
    const sealed = Buffer.from(stored.slice(MARK.length), 'base64');
    try {
      const decipher = createDecipheriv(ALGORITHM, this.#key, sealed.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(key)).setAuthTag(sealed.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }

  #isSecret(key: string): boolean {
    return this.#encrypted.some((prefix) => key.startsWith(prefix));
  }
}
