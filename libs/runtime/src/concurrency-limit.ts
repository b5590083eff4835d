/**
 * Lets so much work run at a time, and the rest wait in order. It is for paths that a whole fleet takes. `p-limit` suits
 * others, but its queue is a linked list, in which one old entry keeps all later ones from being collected while young.
 */
export class ConcurrencyLimit {
  readonly #waiting: (() => void)[] = [];
  #room: number;

  constructor(most: number) {
    this.#room = most;
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.#room > 0) this.#room--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#room++;
    }
  }
}
