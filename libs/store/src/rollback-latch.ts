import { StoreRolledBack } from './store.js';

/** Other replicas may have seen more of the lost history than this one did, though never this much more. */
const SKIPPED_REVISIONS = 1_000_000;

/** Keeps a driver from answering, from when it finds that its store has gone back in time until that is acknowledged. */
export class RollbackLatch {
  #error: StoreRolledBack | undefined;
  #skipTo = 0;

  /** The revision that the driver's next write must exceed. */
  get skipTo(): number {
    return this.#skipTo;
  }

  /** Throws while a rollback waits to be acknowledged. */
  check(): void {
    if (this.#error) throw this.#error;
  }

  /** `shown` is the latest revision that the driver had shown, and `found` is the one that the store is at now. */
  trip({ shown, found }: { shown: number; found: number }): StoreRolledBack {
    if (this.#error) return this.#error;
    const error = new StoreRolledBack(`it has lost writes up to revision ${shown}, and is now at ${found}`, () => {
      if (this.#error === error) this.#error = undefined;
    });
    this.#skipTo = Math.max(this.#skipTo, shown + SKIPPED_REVISIONS);
    return (this.#error = error);
  }
}
