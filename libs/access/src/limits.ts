import { tooManyRequests } from '@umbra/kube';

/** Counts what each user has open, so that none can take what others need. */
export class InFlightLimit {
  readonly #open = new Map<string, number>();

  constructor(
    readonly max: number,
    readonly what: string,
  ) {}

  /** Throws a 429, or gives the function that frees the slot. That must be called exactly once. */
  take(user: string): () => void {
    const open = this.#open.get(user) ?? 0;
    if (open >= this.max) throw tooManyRequests(`${user} already has ${this.max} ${this.what}, which is the limit`, 1);
    this.#open.set(user, open + 1);
    return () => {
      const left = (this.#open.get(user) ?? 1) - 1;
      if (left === 0) this.#open.delete(user);
      else this.#open.set(user, left);
    };
  }
}
