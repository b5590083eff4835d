import { tooManyRequests } from '@umbra/kube';

/** So little is bounded by the number of a user's requests, and goes through whatever they have used up. */
const FREE_BYTES = 64 * 1024;
/** All users together may hold so many times what one may. Administrators are not among them. */
const USERS_AT_ONCE = 4;

/** What one request holds in memory. */
export type Holding = {
  /** Says how much that is now. Throws a 429, and changes nothing, if it has grown past the budget. */
  set(bytes: number): void;
  release(): void;
};

/** Counts the bytes that each user's requests hold: their bodies, and the replies and events that they have yet to read. */
export class ByteBudgets {
  readonly #byUser = new Map<string, number>();
  #ofAllUsers = 0;

  constructor(readonly maxBytes: number) {}

  open(user: string, isAdministrator: boolean): Holding {
    let [held, isOpen] = [0, true];
    const set = (bytes: number): void => {
      const more = (isOpen && bytes > FREE_BYTES ? bytes : 0) - held;
      if (more === 0) return;
      const own = (this.#byUser.get(user) ?? 0) + more;
      const mebibytes = this.maxBytes / 2 ** 20;
      if (more > 0 && own > this.maxBytes)
        throw tooManyRequests(`the bodies and unread replies of ${user} are at the limit of ${mebibytes} MiB`, 1);
      if (more > 0 && !isAdministrator && this.#ofAllUsers + more > USERS_AT_ONCE * this.maxBytes)
        throw tooManyRequests(
          `the bodies and unread replies of all users are at the limit of ${USERS_AT_ONCE * mebibytes} MiB`,
          1,
        );
      held += more;
      if (!isAdministrator) this.#ofAllUsers += more;
      if (own > 0) this.#byUser.set(user, own);
      else this.#byUser.delete(user);
    };
    return {
      set,
      release: () => {
        isOpen = false;
        set(0);
      },
    };
  }
}
