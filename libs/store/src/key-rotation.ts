import { setImmediate as nextTurn } from 'node:timers/promises';
import { eachAtOnce } from '@umbra/runtime';
import type { Keyring } from './keyring.js';
import { parseFinishedStamp, STAMP_KEY, type Stamp } from './stamp.js';
import { RevisionConflict, StoreRefused, type Store } from './store.js';

/** Few enough that the hub's own writes are not crowded out. */
const CONCURRENT_WRITES = 8;

/** The keys that a replica has, and the one that it seals with, as fingerprints. */
export type KeysHeld = { all: string[]; sealing: string };

/** Resolves once every other replica's keys pass the test. Otherwise it throws, with the complaint. */
export type AwaitReplicas = (test: (keys: KeysHeld) => boolean, complaint: string) => Promise<void>;

/** Changes the key of a store that is in use. Every step can run twice, and at each the stamp names all keys needed. */
export class KeyRotation {
  readonly #store: Store;
  readonly #keyring: Keyring;

  /** `store` shows values as they are stored. */
  constructor(store: Store, keyring: Keyring) {
    this.#store = store;
    this.#keyring = keyring;
  }

  async held(): Promise<KeysHeld> {
    await this.#keyring.reload();
    return { all: this.#keyring.fingerprints, sealing: this.#keyring.sealing.fingerprint };
  }

  async isUnfinished(): Promise<boolean> {
    return (await this.#stamp()).stamp.previousKeys !== undefined;
  }

  /** `fileName` is the key file or one beside it. Resolves to the number of values that it sealed again. */
  async rotate(fileName: string, awaitReplicas: AwaitReplicas): Promise<number> {
    const found = await this.#keyring.reload();
    const to = found.get(fileName)?.fingerprint;
    if (to === undefined)
      throw new StoreRefused(
        `the hub has no key named ${JSON.stringify(fileName)}, only ${[...found.keys()].join(', ') || 'those in its memory'}: ` +
          `put one of at least 32 bytes at ${this.#keyring.encryption.encryptionKeyFile}.SUFFIX`,
      );
    await awaitReplicas(({ all }) => all.includes(to), `does not have the key in ${fileName}`);

    const { stamp, revision } = await this.#stamp();
    const previousKeys = [...new Set([stamp.keyFingerprint, ...(stamp.previousKeys ?? [])])].filter(
      (key) => key !== to,
    );
    const finished: Stamp = { ...stamp, keyFingerprint: to, previousKeys: undefined };
    const begunAt = await this.#restamp(previousKeys.length > 0 ? { ...finished, previousKeys } : finished, revision);
    await awaitReplicas(({ sealing }) => sealing === to, 'has yet to take up the new key');
    let total = 0;
    // A write that was on its way during one pass is met in the next.
    for (let count; (count = await this.#resealAll()) > 0;) total += count;
    await this.#restamp(finished, begunAt);
    return total;
  }

  async #stamp(): Promise<{ stamp: Stamp; revision: number }> {
    const { value = '', revision = 0 } = (await this.#store.get(STAMP_KEY)) ?? {};
    return { stamp: parseFinishedStamp(value), revision };
  }

  async #restamp(stamp: Stamp, expected: number): Promise<number> {
    const revision = await this.#store.put(STAMP_KEY, JSON.stringify(stamp), expected).catch((error: unknown) => {
      throw error instanceof RevisionConflict ? new StoreRefused('another rotation of the key is under way') : error;
    });
    await this.#keyring.follow(stamp, 'the store');
    return revision;
  }

  /** Resolves to how many values it found under another key. */
  async #resealAll(): Promise<number> {
    const keys: string[] = [];
    for (const prefix of this.#keyring.encryption.encrypted)
      await this.#store.list(prefix, ({ key }) => keys.push(key));
    let count = 0;
    await eachAtOnce(keys, CONCURRENT_WRITES, async (key) => {
      await nextTurn();
      const entry = await this.#store.get(key);
      // The record that shuts out earlier releases is empty, and sealed by no key.
      if (!entry?.value || this.#keyring.sealing.open(key, entry.value) !== undefined) return;
      count++;
      const sealed = this.#keyring.seal(key, this.#keyring.unseal(key, entry.value));
      await this.#store.put(key, sealed, entry.revision).catch((error: unknown) => {
        if (!(error instanceof RevisionConflict)) throw error;
      });
    });
    return count;
  }
}
