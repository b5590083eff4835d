import type { Cipher } from './cipher.js';
import { STAMP_KEY } from './stamp.js';
import { MAX_VALUE_BYTES, ValueTooLarge, type Change, type Entry, type Store } from './store.js';

/** A store whose secret values are encrypted on the way in. Its stamp is left out of lists. */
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

  list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    return this.#store.list(prefix, (entry) => {
      if (entry.key !== STAMP_KEY) visit(this.#unsealed(entry));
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
    for await (const changes of this.#store.watch(revision, signal))
      yield changes.map((change) => this.#unsealed(change));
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
