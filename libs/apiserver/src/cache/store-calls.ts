import type { StoreRolledBack } from '@umbra/store';

/** The calls that the cache makes to its store for others. None may span the recovery from a rollback. */
export class StoreCalls {
  #pending = 0;
  readonly #onSettled: (() => void)[] = [];
  /** Set from when the store is known to have gone back in time until the cache shows what it now holds. */
  rollback: StoreRolledBack | undefined;

  check(): void {
    if (this.rollback) throw this.rollback;
  }

  /** Gives the revision that `call` does, unless that may be a revision of the lost history. */
  async make(call: () => Promise<number>): Promise<number> {
    this.check();
    this.#pending++;
    try {
      const revision = await call();
      this.check();
      return revision;
    } finally {
      if (--this.#pending === 0) for (const settle of this.#onSettled.splice(0)) settle();
    }
  }

  /** Resolves once no call is under way. While `rollback` is set, none begins. */
  async settled(): Promise<void> {
    if (this.#pending > 0) await new Promise<void>((resolve) => this.#onSettled.push(resolve));
  }
}
