import { readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Cipher, Encryption } from './cipher.js';
import { readKeyFile } from './key-file.js';
import type { Stamp } from './stamp.js';
import { StoreRefused } from './store.js';

/**
 * The keys that a process has: the key file, and the files beside it whose names add a dot and more to its own. The
 * store's stamp says which one seals. A value does not say which key sealed it, so the others are tried after that one.
 */
export class Keyring {
  readonly encryption: Encryption;
  /** By fingerprint. A key is never dropped, since a watch may yet come to a value that it sealed. */
  readonly #ciphers = new Map<string, Cipher>();
  #sealing!: Cipher;

  private constructor(encryption: Encryption) {
    this.encryption = encryption;
  }

  /** `what` names the store or the backup that has the stamp. */
  static async open(encryption: Encryption, stamp: Stamp, what: string): Promise<Keyring> {
    const keyring = new Keyring(encryption);
    await keyring.follow(stamp, what);
    return keyring;
  }

  get sealing(): Cipher {
    return this.#sealing;
  }

  get fingerprints(): string[] {
    return [...this.#ciphers.keys()];
  }

  /** Takes in the files as they are now, and gives their keys by file name. One that holds no key is passed over. */
  async reload(): Promise<Map<string, Cipher>> {
    const { encryptionKeyFile: path, encrypted } = this.encryption;
    const [folder, first] = [dirname(path), basename(path)];
    const others = (await readdir(folder).catch(() => [])).filter((name) => name.startsWith(`${first}.`));
    const found = new Map<string, Cipher>();
    for (const name of [first, ...others]) {
      const cipher = await readKeyFile({ encryptionKeyFile: join(folder, name), encrypted }).catch(() => undefined);
      if (!cipher) continue;
      found.set(name, cipher);
      this.#ciphers.set(cipher.fingerprint, cipher);
    }
    return found;
  }

  /** Seals with the stamp's key from now on. Throws unless it has every key that the stamp names. */
  async follow({ keyFingerprint, previousKeys = [] }: Stamp, what: string): Promise<void> {
    const hasAll = (): boolean => [keyFingerprint, ...previousKeys].every((each) => this.#ciphers.has(each));
    if (!hasAll()) await this.reload();
    const sealing = this.#ciphers.get(keyFingerprint);
    if (sealing && hasAll()) return void (this.#sealing = sealing);
    const path = this.encryption.encryptionKeyFile;
    const hasKeyFile = (await readKeyFile(this.encryption)) !== undefined;
    if (previousKeys.length > 0)
      throw new StoreRefused(
        `${what} is midway through a change of key, and needs both the old and the new: keep them at ${path} and ${path}.SUFFIX`,
      );
    const problem = hasKeyFile
      ? `${path} is not the key that ${what} is encrypted with`
      : `${what} is encrypted, and there is no key at ${path}`;
    throw new StoreRefused(`${problem}: give the original key with --encryption-key-file`);
  }

  seal(key: string, value: string): string {
    return this.#sealing.seal(key, value);
  }

  unseal(key: string, stored: string): string {
    let value = this.#sealing.open(key, stored);
    for (const cipher of this.#ciphers.values()) value ??= cipher.open(key, stored);
    return value ?? this.#sealing.unseal(key, stored);
  }
}
