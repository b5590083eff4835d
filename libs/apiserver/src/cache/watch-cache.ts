import { conflict, StatusError, unavailable } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import {
  ABSENT,
  HistoryCompacted,
  listAll,
  RevisionConflict,
  StoreRolledBack,
  StoreUnavailable,
  ValueTooLarge,
  type Change,
  type Entry,
  type Store,
} from '@umbra/store';
import type { CacheChange, Cached } from '../record.js';
import { RevisionWaiters } from './revision-waiters.js';
import { StoreCalls } from './store-calls.js';
import { renewStoreId, STORE_ID_KEY, type StoreId } from './store-id.js';
import { Unread } from './unread.js';
import { WatchHistory } from './watch-history.js';

const MAX_ATTEMPTS = 32;
const RETRY_MS = 500;
const FOUND_ELSEWHERE = 'another replica has given it a new ID';

type Listener = (change: CacheChange) => void;
/** May change a value that has just been parsed, and is not held yet, to take less memory. Its JSON must stay the same. */
export type Compact = (
  parsed: { collection: string; key: string; value: unknown },
  held: Pick<WatchCache, 'get'>,
) => void;
type Options = {
  signal: AbortSignal;
  onError(error: unknown): void;
  compact?: Compact;
  /** In a shared store, the records of such a collection are parsed only when they are read. */
  isSeldomRead?: (collection: string) => boolean;
};
/** The new value; null to delete; undefined to write nothing. */
type Decision<T> = T | null | undefined;

function collectionIn(key: string): string {
  const slash = key.indexOf('/');
  return slash < 0 ? key : key.slice(0, slash);
}

function asStatus(error: unknown): unknown {
  if (error instanceof StoreUnavailable) return unavailable(`the store is unavailable: ${error.message}`);
  if (error instanceof ValueTooLarge) return new StatusError(413, 'RequestEntityTooLarge', error.message);
  return error instanceof RevisionConflict ? conflict('another write came first; read again and retry') : error;
}

/** The whole store in memory, kept in step by one watch. Every read is served from here. */
export class WatchCache {
  readonly #store: Store;
  readonly #options: Options;
  readonly #collections = new Map<string, Map<string, Cached>>();
  readonly #listeners = new Set<Listener>();
  readonly #batchListeners = new Set<() => void>();
  readonly #restoreListeners = new Set<(reason: string) => void>();
  readonly #followers = new Map<string, Set<Listener>>();
  /** The last update in line for each key. It is in a box that is then emptied, as a Map's old tables outlive a delete. */
  readonly #updating = new Map<string, { last?: Promise<unknown> }>();
  readonly #waiters = new RevisionWaiters();
  readonly #calls = new StoreCalls();
  #restores = 0;
  #history = new WatchHistory(0);
  #asking: Promise<unknown> = Promise.resolve();
  #nextAsk: Promise<number> | undefined;

  private constructor(store: Store, options: Options) {
    this.#store = store;
    this.#options = options;
  }

  /** Resolves once it holds the store. It follows the store until `signal` aborts. */
  static async open(store: Store, options: Options): Promise<WatchCache> {
    const cache = new WatchCache(store, options);
    cache.#waiters.revision = await store.list('', (entry) => cache.#hold(entry.key, cache.#recordOf(entry)));
    cache.#history = new WatchHistory(cache.revision);
    void cache.#followStore();
    return cache;
  }

  get revision(): number {
    return this.#waiters.revision;
  }

  get<T>(key: string): Cached<T> | undefined {
    return this.#collections.get(collectionIn(key))?.get(key) as Cached<T> | undefined;
  }

  /** In no order. It is a live view, so copy it before an `await`. */
  list<T>(collection: string): Iterable<Cached<T>> {
    return (this.#collections.get(collection)?.values() ?? []) as Iterable<Cached<T>>;
  }

  collections(): Iterable<string> {
    return this.#collections.keys();
  }

  /** Calls `listener` for each change, in revision order, once the cache shows it, until `signal` aborts. */
  onChange(listener: Listener, signal?: AbortSignal): void {
    this.#listeners.add(listener);
    signal?.addEventListener('abort', () => this.#listeners.delete(listener));
  }

  /** Calls `listener` after each batch of changes, and before any writer of those changes is answered. */
  afterChanges(listener: () => void): void {
    this.#batchListeners.add(listener);
  }

  /**
   * Calls `listener` when the store has gone back in time, on every replica, whichever noticed. The store's new ID is
   * durable by then, and the cache shows that ID before any other code runs. A replica that had seen the lost writes
   * shows nothing of the rolled-back state until its listeners have been told. Returns how to stop.
   */
  onRestore(listener: (reason: string) => void): () => void {
    this.#restoreListeners.add(listener);
    return () => void this.#restoreListeners.delete(listener);
  }

  /** As `onChange` for one collection, and after those listeners, whose indexes are then current. Returns how to stop. */
  follow(collection: string, listener: Listener): () => void {
    const followers = this.#followers.get(collection) ?? new Set();
    this.#followers.set(collection, followers.add(listener));
    return () => {
      if (followers.delete(listener) && followers.size === 0) this.#followers.delete(collection);
    };
  }

  /** The changes to `collections` after `revision`, or nothing if they are no longer all known. */
  changesSince(revision: number, collections: readonly string[]): CacheChange[] | undefined {
    return this.#history.since(revision, collections);
  }

  /** Resolves once the cache shows the write. Throws a 409 if the key is not at `expected`. */
  async put<T>(key: string, value: T, expected: number): Promise<Cached<T>> {
    try {
      return await this.#put(key, value, expected);
    } catch (error) {
      throw asStatus(error);
    }
  }

  async delete(key: string, expected: number): Promise<void> {
    try {
      await this.#delete(key, expected);
    } catch (error) {
      throw asStatus(error);
    }
  }

  /** Writes what `decide` makes of the current entry, asking again if another writer comes first. */
  update<T>(
    key: string,
    decide: (current: Cached<T> | undefined) => Decision<T> | Promise<Decision<T>>,
  ): Promise<Cached<T> | undefined> {
    // Updates of one key take turns, since of any that ran together all but one would lose.
    const run = (): Promise<Cached<T> | undefined> => this.#update(key, decide);
    const line = this.#updating.get(key) ?? {};
    this.#updating.set(key, line);
    const turn = line.last?.then(run, run) ?? run();
    const leave = (): void => {
      if (line.last !== turn) return;
      line.last = undefined;
      this.#updating.delete(key);
    };
    line.last = turn;
    turn.then(leave, leave);
    return turn;
  }

  /** Catches up with every write that any replica has acknowledged. */
  async sync(): Promise<void> {
    if (this.#store.shared || this.#calls.rollback) await this.#catchUp();
  }

  async #catchUp(): Promise<void> {
    // A question already on its way may predate a write, so callers share the next one.
    this.#nextAsk ??= this.#asking.then(() => {
      this.#nextAsk = undefined;
      const asked = this.#calls.make(() => this.#store.revision());
      this.#asking = asked.catch(() => undefined);
      return asked;
    });
    try {
      await this.#reach(await this.#nextAsk);
    } catch (error) {
      throw asStatus(error);
    }
  }

  async #put<T>(key: string, value: T, expected: number): Promise<Cached<T>> {
    const revision = await this.#calls.make(() => this.#store.put(key, JSON.stringify(value), expected));
    await this.#reach(revision);
    const cached = this.get<T>(key);
    return cached?.revision === revision ? cached : { key, value, revision };
  }

  async #delete(key: string, expected: number): Promise<void> {
    await this.#reach(await this.#calls.make(() => this.#store.delete(key, expected)));
  }

  /** A revision of the lost history is never reached, whatever the numbers say. */
  #reach(revision: number): Promise<void> | undefined {
    this.#calls.check();
    return this.#waiters.reach(revision);
  }

  async #update<T>(
    key: string,
    decide: (current: Cached<T> | undefined) => Decision<T> | Promise<Decision<T>>,
  ): Promise<Cached<T> | undefined> {
    for (let attempt = 1; ; attempt++) {
      const current = this.get<T>(key);
      const restores = this.#restores;
      const value = await decide(current);
      // A decision made from the lost history could match a revision that the new history has used again.
      if (restores !== this.#restores) continue;
      if (value === undefined) return current;
      try {
        if (value !== null) return await this.#put(key, value, current?.revision ?? ABSENT);
        if (current) await this.#delete(key, current.revision);
        return undefined;
      } catch (error) {
        if (!(error instanceof RevisionConflict) || attempt === MAX_ATTEMPTS) throw asStatus(error);
        await this.#catchUp();
      }
    }
  }

  async #followStore(): Promise<void> {
    const { signal } = this.#options;
    let compacted = false;
    while (!signal.aborted) {
      try {
        if (this.#calls.rollback) await this.#recover(this.#calls.rollback);
        else if (compacted) await this.#relist();
        compacted = false;
        for await (const changes of this.#store.watch(this.revision, signal)) {
          for (const change of changes) {
            if (this.#replacesStoreId(change)) this.#announceRestore(FOUND_ELSEWHERE, change.revision);
            this.#apply(change);
          }
          this.#endBatch();
        }
      } catch (error) {
        if (error instanceof HistoryCompacted) {
          compacted = true;
          continue;
        }
        if (error instanceof StoreRolledBack) {
          // Recovery starts at once. If it meets yet another rollback, it waits like any other retry.
          const isFirst = !this.#calls.rollback;
          this.#calls.rollback = error;
          this.#waiters.fail(error);
          if (isFirst) continue;
        }
        if (!signal.aborted) this.#options.onError(error);
      }
      await sleep(RETRY_MS * (1 + Math.random()), signal);
    }
    this.#waiters.end();
  }

  /** The new ID is the first thing written, so that a replica which dies at any later point has left its warning. */
  async #recover(rollback: StoreRolledBack): Promise<void> {
    await this.#calls.settled();
    rollback.acknowledge();
    await renewStoreId(this.#store, this.get<StoreId>(STORE_ID_KEY)?.value);
    await this.#relist();
  }

  #replacesStoreId({ key, value }: Change): boolean {
    if (key !== STORE_ID_KEY || value === undefined) return false;
    const known = this.get<StoreId>(key);
    return known !== undefined && known.value.id !== (JSON.parse(value) as StoreId).id;
  }

  #announceRestore(reason: string, revision: number): void {
    this.#restores++;
    this.#history = new WatchHistory(revision);
    this.#tell(this.#restoreListeners, reason);
  }

  async #relist(): Promise<void> {
    const { entries, revision } = await listAll(this.#store);
    const hasNewId = entries.some((entry) => this.#replacesStoreId(entry));
    const restore = this.#calls.rollback?.message ?? (hasNewId ? FOUND_ELSEWHERE : undefined);
    if (restore !== undefined) {
      this.#announceRestore(restore, revision);
      // Two histories can give one revision to different values, and listeners tell versions apart by their revisions.
      // So whatever differs is deleted here, and is then added anew.
      for (const { key, value } of entries) {
        const held = this.get(key);
        if (held && JSON.stringify(held.value) !== value) this.#apply({ key, value: undefined, revision });
      }
    }
    const present = new Set(entries.map(({ key }) => key));
    const gone = [...this.#collections.values()].flatMap((held) => [...held.keys()].filter((key) => !present.has(key)));
    const written = entries.filter((entry) => this.get(entry.key)?.revision !== entry.revision);
    for (const entry of written.sort((a, b) => a.revision - b.revision)) this.#apply(entry);
    for (const key of gone) this.#apply({ key, value: undefined, revision });
    this.#history = new WatchHistory(revision);
    this.#waiters.revision = revision;
    this.#calls.rollback = undefined;
    this.#endBatch();
  }

  #endBatch(): void {
    this.#tell(this.#batchListeners, undefined);
    this.#waiters.wake();
  }

  readonly #parse = (key: string, text: string): unknown => {
    const value: unknown = JSON.parse(text);
    this.#options.compact?.({ collection: collectionIn(key), key, value }, this);
    return value;
  };

  #recordOf(entry: Entry): Cached {
    const { key, value: text, revision } = entry;
    if (this.#store.shared && this.#options.isSeldomRead?.(collectionIn(key))) return new Unread(entry, this.#parse);
    return { key, value: this.#parse(key, text), revision, size: text.length };
  }

  #hold(key: string, current: Cached | undefined): void {
    const collection = collectionIn(key);
    const entries = this.#collections.get(collection) ?? new Map<string, Cached>();
    if (current) entries.set(key, current);
    else entries.delete(key);
    if (entries.size > 0) this.#collections.set(collection, entries);
    else this.#collections.delete(collection);
  }

  #apply({ key, value, revision }: Change): void {
    const collection = collectionIn(key);
    const previous = this.get(key);
    // Sharing the first copy of the key keeps one string for each entry, not two.
    const current = value === undefined ? undefined : this.#recordOf({ key: previous?.key ?? key, value, revision });
    this.#hold(key, current);
    this.#waiters.revision = revision;
    if (!current && !previous) return;

    const change = { key, collection, revision, current, previous };
    this.#history.add(change, value?.length ?? previous?.size ?? 0);
    this.#tell(this.#listeners, change);
    this.#tell(this.#followers.get(collection), change);
  }

  #tell<T>(listeners: Set<(news: T) => void> | undefined, news: T): void {
    for (const listener of listeners ?? []) {
      try {
        listener(news);
      } catch (error) {
        this.#options.onError(error);
      }
    }
  }
}
