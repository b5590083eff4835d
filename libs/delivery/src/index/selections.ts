import type { ObjectKey, Subscription } from '@umbra/api';
import { MultiMap } from './multimap.js';
import { interestsIn, Selection, type Catalogue } from './selection.js';

export type SelectionsOptions = {
  catalogue(): Catalogue;
  /** These keys came into a sender's selection, left it, or changed within it. There may be none. */
  onChange(senderId: string, keys: readonly ObjectKey[]): void;
};

/** Keeps every sender's Selection current. One that must be made anew is made when next needed, so bursts merge. */
export class Selections {
  readonly #options: SelectionsOptions;
  readonly #subscriptions = new Map<string, Subscription>();
  readonly #current = new Map<string, Selection>();
  readonly #stale = new Set<string>();
  readonly #interested = new MultiMap<string, string>();

  constructor(options: SelectionsOptions) {
    this.#options = options;
  }

  get(senderId: string): Selection | undefined {
    if (this.#stale.has(senderId)) this.#rebuild(senderId);
    return this.#current.get(senderId);
  }

  /** The senders that want a template. */
  wanting(key: ObjectKey): string[] {
    this.settle();
    return this.#interestedIn(key).filter((senderId) => this.#current.get(senderId)?.wanted.has(key));
  }

  set(senderId: string, subscription: Subscription | undefined): void {
    if (subscription) this.#subscriptions.set(senderId, subscription);
    else this.#subscriptions.delete(senderId);
    this.#invalidate(senderId);
  }

  invalidateAll(): void {
    for (const senderId of this.#subscriptions.keys()) this.#invalidate(senderId);
  }

  templateChanged(key: ObjectKey): void {
    for (const senderId of this.#interestedIn(key)) {
      const selection = this.#current.get(senderId);
      const added = this.#stale.has(senderId) ? undefined : selection?.absorb(key);
      if (!added) this.#invalidate(senderId);
      this.#options.onChange(senderId, added?.length ? added : selection?.wanted.has(key) ? [key] : []);
    }
  }

  settle(): void {
    for (const senderId of this.#stale) this.#rebuild(senderId);
  }

  #interestedIn(key: ObjectKey): string[] {
    return [...new Set(interestsIn(key).flatMap((interest) => [...this.#interested.get(interest)]))];
  }

  #invalidate(senderId: string): void {
    if (this.#stale.size === 0) setImmediate(() => this.settle());
    this.#stale.add(senderId);
  }

  #rebuild(senderId: string): void {
    this.#stale.delete(senderId);
    const before = this.#current.get(senderId);
    for (const interest of before?.interests ?? []) this.#interested.delete(interest, senderId);
    const subscription = this.#subscriptions.get(senderId);
    const after =
      subscription &&
      new Selection(subscription, this.#options.catalogue(), (interest) => this.#interested.add(interest, senderId));
    if (after) this.#current.set(senderId, after);
    else this.#current.delete(senderId);

    const changed: ObjectKey[] = [];
    for (const key of before?.wanted.keys() ?? []) if (!after?.wanted.has(key)) changed.push(key);
    for (const [key, via] of after?.wanted ?? [])
      if (!before?.wanted.has(key) || before.wanted.get(key) !== via) changed.push(key);
    this.#options.onChange(senderId, changed);
  }
}
