import type { Cipher } from './cipher.js';
import { parseStamp, STAMP_KEY } from './stamp.js';
import { MAX_VALUE_BYTES, ValueTooLarge, type Change, type Entry, type Store } from './store.js';
import { FENCE_KEY, upgradeStore } from './upgrade.js';

/** Throws at the stamp of a newer release, so that a replica which is left running reads none of what follows it. */
function isAboutFormat({ key, value }: Change): boolean {
  if (key === STAMP_KEY && value !== undefined) parseStamp(value, 'the store');
  return key === STAMP_KEY || key === FENCE_KEY;
}

/** A store whose secret values are encrypted on the way in. The records about its format are not shown. */
export class SealedStore implements Store {
  readonly shared: boolean;
  readonly reportWritesPerSecond: number | undefined;
  readonly #store: Store;
  readonly #cipher: Cipher;

  constructor(store: Store, cipher: Cipher) {
    this.shared = store.shared;
    this.reportWritesPerSecond = store.reportWritesPerSecond;
    this.#store = store;
    this.#cipher = cipher;
  }

  async get(key: string): Promise<Entry | undefined> {
    const entry = await this.#store.get(key);
    return entry && this.#unsealed(entry);
  }

  async list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    // A hub lists everything again after its store has gone back in time, which may have undone the upgrade.
    if (prefix === '') await upgradeStore(this.#store);
    return this.#store.list(prefix, (entry) => {
      if (!isAboutFormat(entry)) visit(this.#unsealed(entry));
    });
  }

  put(key: string, value: string, expected: number): Promise<number> {
    const bytes = Buffer.byteLength(value);
    if (bytes <= MAX_VALUE_BYTES) return this.#store.put(key, this.#cipher.seal(key, value), expected);
    return Promise.reject(
      new ValueTooLarge(`${key} is ${bytes} bytes, and the store takes at most ${MAX_VALUE_BYTES}`),
    );
  }

  delete(key: string, expected: number): Promise<number> {
    return this.#store.delete(key, expected);
  }

  async *watch(revision: number, signal: AbortSignal): AsyncGenerator<Change[]> {
    // A hidden change is passed on as a deletion, because a watcher must still reach its revision.
    for await (const changes of this.#store.watch(revision, signal))
      yield changes.map((change) => (isAboutFormat(change) ? { ...change, value: undefined } : this.#unsealed(change)));
  }

  revision(): Promise<number> {
    return this.#store.revision();
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  #unsealed<T extends Change>(change: T): T {
    return change.value === undefined ? change : { ...change, value: this.#cipher.unseal(change.key, change.value) };
  }
}
