import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { messageOf } from '@umbra/kube';
import { Cipher, type Encryption } from './cipher.js';
import { writeNewFile } from './new-file.js';
import { StoreRefused } from './store.js';

const MIN_KEY_BYTES = 32;
export const HOW_TO_MAKE_A_KEY = `make one with \`openssl rand -base64 ${MIN_KEY_BYTES}\``;

const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

/** Resolves to undefined if there is no such file. */
export async function readKeyFile({ encryptionKeyFile: path, encrypted }: Encryption): Promise<Cipher | undefined> {
  let text: string;
  try {
    text = await readFile(path, 'latin1');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw new StoreRefused(`cannot read the encryption key (${messageOf(error)}): check --encryption-key-file`);
  }
  // A key gains or loses its final newline on the way into a Secret, and must still be the same key.
  const material = Buffer.from(text.replace(/\r?\n$/, ''), 'latin1');
  if (material.length >= MIN_KEY_BYTES) return new Cipher(material, encrypted);
  throw new StoreRefused(`the encryption key in ${path} is shorter than ${MIN_KEY_BYTES} bytes: ${HOW_TO_MAKE_A_KEY}`);
}

/** Resolves to false if another process made one first. */
export async function createKeyFile(path: string): Promise<boolean> {
  try {
    await writeNewFile(path, `${randomBytes(MIN_KEY_BYTES).toString('base64')}\n`);
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw new StoreRefused(
      `cannot write the encryption key ${path} (${codeOf(error)}): check its folder and permissions`,
    );
  }
}
