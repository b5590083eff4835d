import type { Grant } from '@umbra/api';
import type { User } from '@umbra/kube';
import { subjectsOf, subjectsOfUser } from './authorizer.js';
import { isAdministrator } from './identity.js';

const MAX_SUBJECTS = 50_000;

/** Everyone whose rights some decision may rest on. A Grant for anyone else changes nothing that has been worked out. */
export class Judged {
  readonly #users = new WeakSet<User>();
  readonly #subjects = new Set<string>();

  /** No Grant changes what an administrator may do. */
  note(user: User): void {
    if (isAdministrator(user) || this.#users.has(user) || this.#isFull) return;
    this.#users.add(user);
    for (const subject of subjectsOfUser(user)) this.#subjects.add(subject);
  }

  includeAnyOf(grant: Grant): boolean {
    return this.#isFull || [...subjectsOf(grant)].some((subject) => this.#subjects.has(subject));
  }

  get #isFull(): boolean {
    return this.#subjects.size >= MAX_SUBJECTS;
  }
}
