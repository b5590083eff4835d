const SLICE_MS = 3;

/**
 * A line for work that a whole fleet can ask for at once. It runs in order, for a few milliseconds in each turn of the
 * event loop, so that a request never waits for more than that.
 */
export class Turns {
  /** Two stacks make a queue whose every step is cheap, however long it is. */
  #arriving: (() => void)[] = [];
  #leaving: (() => void)[] = [];
  #scheduled = false;

  get waiting(): number {
    return this.#arriving.length + this.#leaving.length;
  }

  /** Only what `work` does before its first `await` counts towards the slice. */
  take<T>(work: () => T | Promise<T>): Promise<T> {
    return new Promise((resolve) => {
      this.#arriving.push(() => resolve(new Promise<T>((done) => done(work()))));
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#scheduled || this.waiting === 0) return;
    this.#scheduled = true;
    setImmediate(() => {
      if (this.#leaving.length === 0) [this.#leaving, this.#arriving] = [this.#arriving.reverse(), []];
      const end = performance.now() + SLICE_MS;
      do this.#leaving.pop()?.();
      while (this.#leaving.length > 0 && performance.now() < end);
      this.#scheduled = false;
      this.#schedule();
    });
  }
}
