/** So that an endless stream of connections only slows the line. */
const MAX_TURNS_GIVEN_UP = 10;

/**
 * A line for work that a whole fleet can ask for at once. It runs in order, for a few milliseconds in each turn of the
 * event loop, so that a request never waits for more than that.
 */
export class TimeSlicer {
  readonly #sliceMs: number;
  /** Two stacks make a queue whose every step is cheap, however long it is. */
  #arriving: (() => void)[] = [];
  #leaving: (() => void)[] = [];
  #scheduled = false;
  #givingWay = false;
  #turnsGivenUp = 0;

  /** A slice of 0 runs one piece of work in each turn. */
  constructor(sliceMs = 3) {
    this.#sliceMs = sliceMs;
  }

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

  /** Leaves out the next slice. Node accepts one connection in each turn, so while they queue, turns must be short. */
  giveWay(): void {
    this.#givingWay = this.#scheduled;
  }

  #schedule(): void {
    if (this.#scheduled || this.waiting === 0) return;
    this.#scheduled = true;
    setImmediate(() => {
      const isGivenUp = this.#givingWay && this.#turnsGivenUp < MAX_TURNS_GIVEN_UP;
      this.#givingWay = false;
      this.#turnsGivenUp = isGivenUp ? this.#turnsGivenUp + 1 : 0;
      if (!isGivenUp) this.#runSlice();
      this.#scheduled = false;
      this.#schedule();
    });
  }

  #runSlice(): void {
    if (this.#leaving.length === 0) [this.#leaving, this.#arriving] = [this.#arriving.reverse(), []];
    const end = performance.now() + this.#sliceMs;
    do this.#leaving.pop()?.();
    while (this.#leaving.length > 0 && performance.now() < end);
  }
}
