import type { ObjectKey, Subscription } from '@umbra/api';
import { MultiMap } from './multimap.js';
import { interestsIn, Selection, type Catalogue } from './selection.js';

export type SelectionsOptions = {
  catalogue(): Catalogue;
  /** These keys came into a source's selection, left it, or changed within it. There may be none. */
  onChange(sourceId: string, keys: readonly ObjectKey[]): void;
};

/** Keeps every source's Selection current. One that must be made anew is made when next needed, so bursts merge. */
export class Selections {
  readonly #options: SelectionsOptions;
  readonly #subscriptions = new Map<string, Subscription>();
  readonly #current = new Map<string, Selection>();
  readonly #stale = new Set<string>();
  readonly #interested = new MultiMap<string, string>();

  constructor(options: SelectionsOptions) {
    this.#options = options;
  }

  get(sourceId: string): Selection | undefined {
    if (this.#stale.has(sourceId)) this.#rebuild(sourceId);
    return this.#current.get(sourceId);
  }

  /** The sources that want a template. */
  wanting(key: ObjectKey): string[] {
    this.settle();
    return this.#interestedIn(key).filter((sourceId) => this.#current.get(sourceId)?.wanted.has(key));
  }

  set(sourceId: string, subscription: Subscription | undefined): void {
    if (subscription) this.#subscriptions.set(sourceId, subscription);
    else this.#subscriptions.delete(sourceId);
    this.#invalidate(sourceId);
  }

  invalidateAll(): void {
    for (const sourceId of this.#subscriptions.keys()) this.#invalidate(sourceId);
  }

  templateChanged(key: ObjectKey): void {
    for (const sourceId of this.#interestedIn(key)) {
      const selection = this.#current.get(sourceId);
      const added = this.#stale.has(sourceId) ? undefined : selection?.absorb(key);
      if (!added) this.#invalidate(sourceId);
      this.#options.onChange(sourceId, added?.length ? added : selection?.wanted.has(key) ? [key] : []);
    }
  }

  settle(): void {
    for (const sourceId of this.#stale) this.#rebuild(sourceId);
  }

  #interestedIn(key: ObjectKey): string[] {
    return [...new Set(interestsIn(key).flatMap((interest) => [...this.#interested.get(interest)]))];
  }

  #invalidate(sourceId: string): void {
    if (this.#stale.size === 0) setImmediate(() => this.settle());
    this.#stale.add(sourceId);
  }

  #rebuild(sourceId: string): void {
    this.#stale.delete(sourceId);
    const before = this.#current.get(sourceId);
    for (const interest of before?.interests ?? []) this.#interested.delete(interest, sourceId);
    const subscription = this.#subscriptions.get(sourceId);
    const after =
      subscription &&
      new Selection(subscription, this.#options.catalogue(), (interest) => this.#interested.add(interest, sourceId));
    if (after) this.#current.set(sourceId, after);
    else this.#current.delete(sourceId);

    const changed: ObjectKey[] = [];
    for (const key of before?.wanted.keys() ?? []) if (!after?.wanted.has(key)) changed.push(key);
    for (const [key, via] of after?.wanted ?? [])
      if (!before?.wanted.has(key) || before.wanted.get(key) !== via) changed.push(key);
    this.#options.onChange(sourceId, changed);
  }
}
