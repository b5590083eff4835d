export interface Entry {
  key: string;
  value: string;
  /** The revision of the write that left this value. */
  revision: number;
}

/** One committed write. A deletion has no value. */
export interface Change {
  key: string;
  value: string | undefined;
  revision: number;
}

/** The `expected` revision of a key that must not exist yet. */
export const ABSENT = 0;

/** The most UTF-8 bytes in a value, in every driver. A 1 MiB Secret fits, as base64 and with its metadata. */
export const MAX_VALUE_BYTES = 2 * 1024 * 1024;

/**
 * All that the hub asks of storage. Revisions are positive integers that rise in commit order, perhaps with gaps.
 * A write resolves only once it is durable, and no invariant spans two keys. A store that can go back in time
 * while it is open says so with `StoreRolledBack`.
 */
export interface Store {
  /** Whether other processes may write to it too. */
  readonly shared: boolean;
  /** Set where writes are dear: how many a second each process may spend on reports, which it must coalesce to fit. */
  readonly reportWritesPerSecond?: number;
  get(key: string): Promise<Entry | undefined>;
  /**
   * Shows `visit` every entry under `prefix`, as they all stood at the revision that it resolves to. They come one by
   * one, so that a large store need not be held twice. `visit` must not use the store.
   */
  list(prefix: string, visit: (entry: Entry) => void): Promise<number>;
  /** Writes if the key is at `expected`, and resolves to the new revision. Otherwise throws `RevisionConflict`. */
  put(key: string, value: string, expected: number): Promise<number>;
  /** Deletes if the key is at `expected`, and resolves to the deletion's revision. Otherwise throws `RevisionConflict`. */
  delete(key: string, expected: number): Promise<number>;
  /**
   * Every change after `revision`, once each and in order. It rides out lost connections, ends when `signal` aborts,
   * and throws `HistoryCompacted` when the changes are no longer to be had, or else `StoreRolledBack`.
   */
  watch(revision: number, signal: AbortSignal): AsyncIterable<Change[]>;
  /** A revision no older than any write acknowledged so far, by any process. A running watch is sure to reach it. */
  revision(): Promise<number>;
  close(): Promise<void>;
}

export async function listAll(store: Store, prefix = ''): Promise<{ entries: Entry[]; revision: number }> {
  const entries: Entry[] = [];
  return { entries, revision: await store.list(prefix, (entry) => entries.push(entry)) };
}

export class RevisionConflict extends Error {}
export class HistoryCompacted extends Error {}
export class ValueTooLarge extends Error {}

/** The store is down or full. The write that threw this may or may not have been committed. */
export class StoreUnavailable extends Error {}

/**
 * The store no longer has some write that this `Store` has shown, by any call: it has failed over to a standby that
 * lagged, say. Its revision may by now be lower than before, the same or higher. A driver promises this much:
 *
 * - No call reads from, or commits to, a history that lacks what was shown. The first call to meet one throws this.
 * - From then on every call but `close` throws this, and so does every running `watch`, until `acknowledge` is called.
 * - After that, calls work on what the store now holds. The first write then skips revisions, to well past any that
 *   was shown, so that those which clients remember from the lost history are not used again.
 * - A restart, a lost connection and compacted history are no rollback. Neither is the loss of writes that only other
 *   processes have seen: each `Store` speaks for itself.
 */
export class StoreRolledBack extends StoreUnavailable {
  /** Call it once no write is under way, since one that was decided from the lost history might then be committed. */
  readonly acknowledge: () => void;

  constructor(message: string, acknowledge: () => void) {
    super(message);
    this.acknowledge = acknowledge;
  }
}

/** The store cannot be used as asked, and trying again will not help. The message is one line that says what to do. */
export class StoreRefused extends Error {}
