import { KeyRotation } from './key-rotation.js';
import type { Keyring } from './keyring.js';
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
  readonly keys: KeyRotation;
  readonly #store: Store;
  readonly #keyring: Keyring;

  constructor(store: Store, keyring: Keyring) {
    this.shared = store.shared;
    this.reportWritesPerSecond = store.reportWritesPerSecond;
    this.#store = store;
    this.#keyring = keyring;
    this.keys = new KeyRotation(store, keyring);
  }

  async get(key: string): Promise<Entry | undefined> {
    const entry = await this.#store.get(key);
    return entry && this.#unsealed(entry);
  }

  async list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    // A hub lists everything again after its store has gone back in time, which may have undone the upgrade.
    if (prefix === '') await upgradeStore(this.#store);
    // It may also have missed a change of key, or one may be made between these two reads.
    await this.#followStamp(await this.#store.get(STAMP_KEY));
    let stamp: Entry | undefined;
    const revision = await this.#store.list(prefix, (entry) => {
      if (entry.key === STAMP_KEY) stamp = entry;
      if (!isAboutFormat(entry)) visit(this.#unsealed(entry));
    });
    await this.#followStamp(stamp);
    return revision;
  }

  put(key: string, value: string, expected: number): Promise<number> {
    const bytes = Buffer.byteLength(value);
    if (bytes <= MAX_VALUE_BYTES) return this.#store.put(key, this.#keyring.seal(key, value), expected);
    return Promise.reject(
      new ValueTooLarge(`${key} is ${bytes} bytes, and the store takes at most ${MAX_VALUE_BYTES}`),
    );
  }

  delete(key: string, expected: number): Promise<number> {
    return this.#store.delete(key, expected);
  }

  async *watch(revision: number, signal: AbortSignal): AsyncGenerator<Change[]> {
    // A hidden change is passed on as a deletion, because a watcher must still reach its revision.
    for await (const changes of this.#store.watch(revision, signal)) {
      for (const change of changes) if (change.key === STAMP_KEY) await this.#followStamp(change);
      yield changes.map((change) => (isAboutFormat(change) ? { ...change, value: undefined } : this.#unsealed(change)));
    }
  }

  revision(): Promise<number> {
    return this.#store.revision();
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  async #followStamp(stamp: Change | undefined): Promise<void> {
    if (stamp?.value !== undefined) await this.#keyring.follow(parseStamp(stamp.value, 'the store'), 'the store');
  }

  #unsealed<T extends Change>(change: T): T {
    return change.value === undefined ? change : { ...change, value: this.#keyring.unseal(change.key, change.value) };
  }
}
