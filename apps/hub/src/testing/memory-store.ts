import { sleep } from '@umbra/runtime';
import { ABSENT, RevisionConflict, StoreUnavailable, type Change, type Entry, type Store } from '@umbra/store';

/** A store in memory that keeps its whole history, so that a test can ask what it held at any revision. */
export class MemoryStore {
  /** The change at index `n` has revision `n + 1`. */
  readonly changes: Change[] = [];
  readonly entries = new Map<string, Entry>();
  readonly connections = new Set<StoreConnection>();

  constructor(readonly shared: boolean) {}

  /** One replica's way to the store. */
  connect(): StoreConnection {
    const connection = new StoreConnection(this);
    this.connections.add(connection);
    return connection;
  }

  commit(key: string, value: string | undefined, expected: number): number {
    const current = this.entries.get(key)?.revision ?? ABSENT;
    if (current !== expected || (value === undefined && current === ABSENT))
      throw new RevisionConflict(`${key} is not at revision ${expected}`);
    const revision = this.changes.length + 1;
    this.changes.push({ key, value, revision });
    if (value === undefined) this.entries.delete(key);
    else this.entries.set(key, { key, value, revision });
    for (const connection of this.connections) connection.wake();
    return revision;
  }

  /** The values under a prefix as they stood at a revision. */
  at(revision: number, prefix: string): Map<string, string> {
    const values = new Map<string, string>();
    for (const change of this.changes) {
      if (change.revision > revision) break;
      if (!change.key.startsWith(prefix)) continue;
      if (change.value === undefined) values.delete(change.key);
      else values.set(change.key, change.value);
    }
    return values;
  }
}

export class StoreConnection implements Store {
  readonly shared: boolean;
  /** Until then, in epoch milliseconds, its watch is told nothing. */
  lagsUntil = 0;
  /** Until then its writes are on their way, and have not been committed. */
  stallsUntil = 0;
  wake = (): void => undefined;
  readonly #store: MemoryStore;

  constructor(store: MemoryStore) {
    this.#store = store;
    this.shared = store.shared;
  }

  get #isOpen(): boolean {
    return this.#store.connections.has(this);
  }

  get(key: string): Promise<Entry | undefined> {
    return Promise.resolve(this.#store.entries.get(key));
  }

  list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    for (const entry of this.#store.entries.values()) if (entry.key.startsWith(prefix)) visit(entry);
    return this.revision();
  }

  /** A write takes a millisecond, so that a crash or another replica's write can come between two of them. */
  async put(key: string, value: string | undefined, expected: number): Promise<number> {
    await sleep(Math.max(1, this.stallsUntil - Date.now()));
    if (!this.#isOpen) throw new StoreUnavailable('the connection is closed');
    return this.#store.commit(key, value, expected);
  }

  delete(key: string, expected: number): Promise<number> {
    return this.put(key, undefined, expected);
  }

  async *watch(revision: number, signal: AbortSignal): AsyncGenerator<Change[]> {
    for (let seen = revision; this.#isOpen && !signal.aborted;) {
      const changes = this.#store.changes.slice(seen);
      if (changes.length === 0) {
        await new Promise<void>((resolve) => (this.wake = resolve));
      } else if (Date.now() < this.lagsUntil) {
        await sleep(this.lagsUntil - Date.now(), signal);
      } else {
        seen += changes.length;
        yield changes;
      }
    }
  }

  revision(): Promise<number> {
    return Promise.resolve(this.#store.changes.length);
  }

  close(): Promise<void> {
    this.#store.connections.delete(this);
    this.wake();
    return Promise.resolve();
  }
}
