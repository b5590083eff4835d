import { unavailable } from '@umbra/kube';

const MAX_WAIT_MS = 30_000;

type Waiter = { revision: number; deadline: number; resolve(): void; reject(error: Error): void };

/** The revision that the cache has reached, and those who wait for a later one. */
export class RevisionWaiters {
  /** Oldest first. Every write waits here, so they share one timer, and the list is made anew to let go of them. */
  #waiting: Waiter[] = [];
  #timer: NodeJS.Timeout | undefined;
  #ended = false;
  revision = 0;

  reach(revision: number): Promise<void> | undefined {
    if (revision <= this.revision) return undefined;
    if (this.#ended) return Promise.reject(unavailable('the hub is shutting down'));
    return new Promise((resolve, reject) => {
      this.#waiting.push({ revision, deadline: performance.now() + MAX_WAIT_MS, resolve, reject });
      this.#watchOldest();
    });
  }

  wake(): void {
    for (const waiter of this.#take(({ revision }) => revision <= this.revision)) waiter.resolve();
  }

  fail(error: Error): void {
    for (const waiter of this.#take(() => true)) waiter.reject(error);
  }

  end(): void {
    this.#ended = true;
    this.fail(unavailable('the hub is shutting down'));
  }

  #take(test: (waiter: Waiter) => boolean): Waiter[] {
    const taken = this.#waiting.filter(test);
    this.#waiting = this.#waiting.filter((waiter) => !test(waiter));
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#watchOldest();
    return taken;
  }

  #watchOldest(): void {
    const due = this.#waiting[0]?.deadline;
    if (due === undefined) return;
    this.#timer ??= setTimeout(
      () => {
        for (const waiter of this.#take(({ deadline }) => deadline <= due))
          waiter.reject(unavailable('the hub has fallen behind its store'));
      },
      Math.max(0, due - performance.now()),
    );
  }
}
