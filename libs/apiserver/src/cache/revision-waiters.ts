import { unavailable } from '@umbra/kube';

const MAX_WAIT_MS = 30_000;

type Waiter = { revision: number; settle(error?: Error): void };

/** The revision that the cache has reached, and those who wait for a later one. */
export class RevisionWaiters {
  readonly #waiting = new Set<Waiter>();
  #ended = false;
  revision = 0;

  reach(revision: number): Promise<void> | undefined {
    if (revision <= this.revision) return undefined;
    if (this.#ended) return Promise.reject(unavailable('the hub is shutting down'));
    return new Promise((resolve, reject) => {
      const settle = (error?: Error): void => {
        clearTimeout(timer);
        this.#waiting.delete(waiter);
        if (error) reject(error);
        else resolve();
      };
      const waiter = { revision, settle };
      const timer = setTimeout(() => settle(unavailable('the hub has fallen behind its store')), MAX_WAIT_MS);
      this.#waiting.add(waiter);
    });
  }

  wake(): void {
    for (const waiter of this.#waiting) if (waiter.revision <= this.revision) waiter.settle();
  }

  fail(error: Error): void {
    for (const waiter of this.#waiting) waiter.settle(error);
  }

  end(): void {
    this.#ended = true;
    this.fail(unavailable('the hub is shutting down'));
  }
}
