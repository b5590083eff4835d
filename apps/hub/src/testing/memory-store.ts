import { sleep } from '@umbra/runtime';
import {
  ABSENT,
  RevisionConflict,
  RollbackLatch,
  StoreUnavailable,
  type Change,
  type Entry,
  type Store,
} from '@umbra/store';

/** A store in memory that keeps its whole history, so that a test can ask what it held at any revision. */
export class MemoryStore {
  /** In order. Their revisions count from 1, and have gaps only once the store has gone back in time. */
  readonly changes: Change[] = [];
  readonly entries = new Map<string, Entry>();
  readonly connections = new Set<StoreConnection>();

  constructor(readonly shared: boolean) {}

  get revision(): number {
    return this.changes.at(-1)?.revision ?? 0;
  }

  /** One replica's way to the store. */
  connect(): StoreConnection {
    const connection = new StoreConnection(this);
    this.connections.add(connection);
    return connection;
  }

  /** The write gets the next revision that is greater than `skipTo`. */
  commit(key: string, value: string | undefined, expected: number, skipTo = 0): number {
    const current = this.entries.get(key)?.revision ?? ABSENT;
    if (current !== expected || (value === undefined && current === ABSENT))
      throw new RevisionConflict(`${key} is not at revision ${expected}`);
    const revision = Math.max(this.revision, skipTo) + 1;
    this.#append({ key, value, revision });
    for (const connection of this.connections) connection.wake();
    return revision;
  }

  /** Loses every write after a revision, as a failover to a standby that lags does. Gives the changes that are lost. */
  goBackTo(revision: number): Change[] {
    const lost = this.after(revision);
    const kept = this.changes.splice(0).filter((change) => change.revision <= revision);
    this.entries.clear();
    for (const change of kept) this.#append(change);
    for (const connection of this.connections) connection.noticeRollback();
    return lost;
  }

  after(revision: number): Change[] {
    return this.changes.slice(this.changes.findLastIndex((change) => change.revision <= revision) + 1);
  }

  /** The values under a prefix as they stood at a revision, with pages joined. It throws if one is missing. */
  at(revision: number, prefix: string): Map<string, string> {
    const values = this.#storedAt(revision, prefix);
    const pages = this.#storedAt(revision, `pages/${prefix}`);
    for (const [key, value] of values) {
      if (!value.startsWith('{"pages":')) continue;
      const texts = (JSON.parse(value) as { pages: string[] }).pages.map((name) => pages.get(`pages/${key}/${name}`));
      if (texts.includes(undefined)) throw new Error(`${key} lacks a page at revision ${revision}`);
      if (texts.length > 0) values.set(key, texts.join(''));
      else values.delete(key);
    }
    return values;
  }

  #storedAt(revision: number, prefix: string): Map<string, string> {
    const values = new Map<string, string>();
    for (const change of this.changes) {
      if (change.revision > revision) break;
      if (!change.key.startsWith(prefix)) continue;
      if (change.value === undefined) values.delete(change.key);
      else values.set(change.key, change.value);
    }
    return values;
  }

  #append({ key, value, revision }: Change): void {
    this.changes.push({ key, value, revision });
    if (value === undefined) this.entries.delete(key);
    else this.entries.set(key, { key, value, revision });
  }
}

export class StoreConnection implements Store {
  readonly shared: boolean;
  /** Until then, in epoch milliseconds, its watch is told nothing, not even of a rollback. */
  lagsUntil = 0;
  /** Until then its writes are on their way, and have not been committed. */
  stallsUntil = 0;
  wake = (): void => undefined;
  readonly #store: MemoryStore;
  readonly #latch = new RollbackLatch();
  /** The latest revision that any call has shown. */
  #shown = 0;

  constructor(store: MemoryStore) {
    this.#store = store;
    this.shared = store.shared;
  }

  get #isOpen(): boolean {
    return this.#store.connections.has(this);
  }

  /** Like a real driver, it can tell only if it has shown one of the writes that are lost. */
  noticeRollback(): void {
    const found = this.#store.revision;
    if (this.#shown <= found) return;
    this.#latch.trip({ shown: this.#shown, found });
    this.#shown = found;
    this.wake();
  }

  get(key: string): Promise<Entry | undefined> {
    return this.#answer(() => this.#store.entries.get(key));
  }

  list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    return this.#answer(() => {
      for (const entry of this.#store.entries.values()) if (entry.key.startsWith(prefix)) visit(entry);
      return this.#store.revision;
    });
  }

  /** A write takes a millisecond, so that a crash or another replica's write can come between two of them. */
  async put(key: string, value: string | undefined, expected: number): Promise<number> {
    await sleep(Math.max(1, this.stallsUntil - Date.now()));
    if (!this.#isOpen) throw new StoreUnavailable('the connection is closed');
    return this.#answer(() => this.#store.commit(key, value, expected, this.#latch.skipTo));
  }

  delete(key: string, expected: number): Promise<number> {
    return this.put(key, undefined, expected);
  }

  async *watch(revision: number, signal: AbortSignal): AsyncGenerator<Change[]> {
    for (let seen = revision; this.#isOpen && !signal.aborted;) {
      if (Date.now() < this.lagsUntil) {
        await sleep(this.lagsUntil - Date.now(), signal);
        continue;
      }
      this.#latch.check();
      const changes = this.#store.after(seen);
      if (changes.length === 0) {
        await new Promise<void>((resolve) => (this.wake = resolve));
      } else {
        seen = this.#shown = this.#store.revision;
        yield changes;
      }
    }
  }

  revision(): Promise<number> {
    return this.#answer(() => this.#store.revision);
  }

  close(): Promise<void> {
    this.#store.connections.delete(this);
    this.wake();
    return Promise.resolve();
  }

  #answer<T>(call: () => T): Promise<T> {
    return new Promise((resolve) => {
      this.#latch.check();
      resolve(call());
      this.#shown = this.#store.revision;
    });
  }
}
