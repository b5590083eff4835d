import type { StoreRolledBack } from '@umbra/store';

/** The calls that the cache makes to its store for others. None may span the recovery from a rollback. */
export class StoreCalls {
  readonly #pending = new Set<Promise<number>>();
  /** Set from when the store is known to have gone back in time until the cache shows what it now holds. */
  rollback: StoreRolledBack | undefined;

  check(): void {
    if (this.rollback) throw this.rollback;
  }

  /** Gives the revision that `call` does, unless that may be a revision of the lost history. */
  async make(call: () => Promise<number>): Promise<number> {
    this.check();
    const pending = call();
    this.#pending.add(pending);
    try {
      const revision = await pending;
      this.check();
      return revision;
    } finally {
      this.#pending.delete(pending);
    }
  }

  /** Resolves once every call that is under way has ended. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#pending);
  }
}
