import { messageOf } from '@umbra/kube';
import type { RunResult, Statement } from 'better-sqlite3';
import type { Driver, DriverOptions } from '../driver.js';
import { ChangeLog } from '../change-log.js';
import { ABSENT, StoreRefused, StoreUnavailable, type Change, type Entry } from '../store.js';
import { CONFLICT, WriteQueue, type Write } from '../write-queue.js';
import { openDatabase, type OpenDatabase } from './database.js';

/** This process is the only writer, so history stays in memory and the file holds only what is live. */
export class SqliteStore implements Driver {
  readonly shared = false;
  readonly #file: OpenDatabase;
  readonly #queue: WriteQueue;
  readonly #history: ChangeLog;
  readonly #select: Statement<[string], Entry>;
  readonly #selectUnder: Statement<[{ prefix: string }], Entry>;
  readonly #insert: Statement<[string, number, string]>;
  readonly #update: Statement<[number, string, string, number]>;
  readonly #remove: Statement<[string, number]>;
  readonly #readCounter: Statement<[], number>;
  readonly #writeCounter: Statement<[number]>;
  readonly #applyAtomically: (writes: Write[], changes: Change[]) => number[];

  constructor(path: string, { maxValueBytes, readOnly = false }: DriverOptions) {
    this.#file = openDatabase(path, readOnly);
    const { database } = this.#file;
    this.#select = database.prepare('SELECT key, value, revision FROM entries WHERE key = ?');
    // No UTF-8 text has the byte FF, so it bounds every key under the prefix.
    this.#selectUnder = database.prepare(
      `SELECT key, value, revision FROM entries WHERE key >= :prefix AND key < :prefix || x'FF' ORDER BY key`,
    );
    this.#insert = database.prepare('INSERT INTO entries VALUES (?, ?, ?) ON CONFLICT (key) DO NOTHING');
    this.#update = database.prepare('UPDATE entries SET revision = ?, value = ? WHERE key = ? AND revision = ?');
    this.#remove = database.prepare('DELETE FROM entries WHERE key = ? AND revision = ?');
    this.#readCounter = database.prepare<[], number>('SELECT revision FROM counter').pluck();
    this.#writeCounter = database.prepare('UPDATE counter SET revision = ?');
    this.#applyAtomically = database.transaction((writes: Write[], changes: Change[]) => this.#apply(writes, changes));
    this.#history = new ChangeLog(this.#counter());
    this.#queue = new WriteQueue((writes) => this.#commit(writes), maxValueBytes);
  }

  get(key: string): Promise<Entry | undefined> {
    return attempt(() => this.#select.get(key));
  }

  list(prefix: string, visit: (entry: Entry) => void): Promise<number> {
    const read = (): number => {
      for (const entry of this.#selectUnder.iterate({ prefix })) visit(entry);
      return this.#counter();
    };
    return attempt(() => this.#file.database.transaction(read)());
  }

  put(key: string, value: string, expected: number): Promise<number> {
    return this.#queue.submit({ key, value, expected });
  }

  delete(key: string, expected: number): Promise<number> {
    return this.#queue.submit({ key, value: undefined, expected });
  }

  watch(revision: number, signal: AbortSignal): AsyncIterable<Change[]> {
    return this.#history.watch(revision, signal);
  }

  revision(): Promise<number> {
    return attempt(() => this.#counter());
  }

  advanceTo(revision: number): Promise<void> {
    return attempt(() => {
      this.#writeCounter.run(Math.max(revision, this.#counter()));
      this.#history.restartAt(this.#counter());
    });
  }

  async close(): Promise<void> {
    await this.#queue.close();
    this.#history.close();
    this.#file.close();
  }

  #counter(): number {
    return Number(this.#readCounter.get());
  }

  #commit(writes: Write[]): Promise<number[]> {
    return attempt(() => {
      const changes: Change[] = [];
      const revisions = this.#applyAtomically(writes, changes);
      this.#history.append(changes);
      return revisions;
    });
  }

  #apply(writes: Write[], changes: Change[]): number[] {
    let revision = this.#counter();
    const revisions = writes.map((write) => {
      if (this.#run(write, revision + 1).changes === 0) return CONFLICT;
      changes.push({ key: write.key, value: write.value, revision: ++revision });
      return revision;
    });
    if (changes.length > 0) this.#writeCounter.run(revision);
    return revisions;
  }

  /** Changes no row unless the key is at the expected revision. */
  #run({ key, value, expected }: Write, revision: number): RunResult {
    if (value === undefined) return this.#remove.run(key, expected);
    return expected === ABSENT
      ? this.#insert.run(key, revision, value)
      : this.#update.run(revision, value, key, expected);
  }
}

function attempt<T>(action: () => T): Promise<T> {
  try {
    return Promise.resolve(action());
  } catch (cause) {
    if (cause instanceof StoreRefused) return Promise.reject(cause);
    return Promise.reject(new StoreUnavailable(`SQLite: ${messageOf(cause)}`, { cause }));
  }
}
