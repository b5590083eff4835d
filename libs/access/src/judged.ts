import type { Grant } from '@umbra/api';
import { MultiMap } from '@umbra/delivery';
import type { User } from '@umbra/kube';
import { subjectsOf, subjectsOfUser } from './authorizer.js';

const MAX_NOTES = 500_000;
/** Stands for the source of a question that was asked for none in particular. */
export const ANY_SOURCE = '*';

/** Spelt as a subject is, with a kind that no subject has. */
const asGround = (sourceId: string): string => `Source/${sourceId}`;

/**
 * What each source's decisions have rested on: the rights of users and groups, and the decisions of other sources. It is
 * noted as the questions are asked, so a Grant for anyone else changes nothing that has been worked out for that source.
 */
export class Judged {
  readonly #grounds = new Map<string, { users: WeakSet<User>; all: Set<string> }>();
  readonly #resting = new MultiMap<string, string>();
  #notes = 0;
  /** Once a note has been dropped, nothing can be ruled out. */
  #hasOverflowed = false;

  noteUser(sourceId: string, user: User): void {
    if (this.#grounds.get(sourceId)?.users.has(user)) return;
    for (const subject of subjectsOfUser(user)) this.#note(sourceId, subject);
    this.#grounds.get(sourceId)?.users.add(user);
  }

  noteSource(sourceId: string, otherId: string): void {
    this.#note(sourceId, asGround(otherId));
  }

  forget(sourceId: string): void {
    const { all } = this.#grounds.get(sourceId) ?? {};
    for (const ground of all ?? []) this.#resting.delete(ground, sourceId);
    this.#notes -= all?.size ?? 0;
    this.#grounds.delete(sourceId);
  }

  restingOn(grants: readonly Grant[]): ReadonlySet<string> | 'all' {
    const subjects = grants.flatMap((grant) => [...subjectsOf(grant)]);
    const found = new Set(subjects.flatMap((subject) => [...this.#resting.get(subject)]));
    for (const sourceId of found) for (const next of this.#resting.get(asGround(sourceId))) found.add(next);
    return this.#hasOverflowed || found.has(ANY_SOURCE) ? 'all' : found;
  }

  #note(sourceId: string, ground: string): void {
    const grounds = this.#grounds.get(sourceId) ?? { users: new WeakSet(), all: new Set() };
    if (grounds.all.has(ground) || (this.#hasOverflowed ||= this.#notes >= MAX_NOTES)) return;
    this.#grounds.set(sourceId, grounds);
    grounds.all.add(ground);
    this.#resting.add(ground, sourceId);
    this.#notes++;
  }
}
