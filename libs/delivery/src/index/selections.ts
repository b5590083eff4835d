import type { ObjectKey, Subscription } from '@umbra/api';
import { isInherited, tableOver, type Table } from './layered-map.js';
import { MultiMap } from './multimap.js';
import { interestsIn, Selection, type Catalogue } from './selection.js';

/** These keys came into a source's selection, left it, or changed within it. There may be none. */
export type SelectionChange = { sourceId: string; keys: readonly ObjectKey[] };

/** Every source's Selection. One that cannot take a change in goes stale until `rebuildStale`, so a batch costs one rebuild. */
export class Selections {
  readonly #subscriptions: Table<string, Subscription>;
  readonly #current: Table<string, Selection>;
  readonly #stale = new Set<string>();
  readonly #interested: MultiMap<string, string>;

  constructor(base?: Selections) {
    this.#subscriptions = tableOver(base && base.#subscriptions);
    this.#current = tableOver(base && base.#current);
    this.#interested = new MultiMap(base && base.#interested);
  }

  get(sourceId: string): Selection | undefined {
    return this.#current.get(sourceId);
  }

  /** The sources that want a template. */
  wanting(key: ObjectKey): string[] {
    return this.#interestedIn(key).filter((sourceId) => this.#current.get(sourceId)?.wanted.has(key));
  }

  set(sourceId: string, subscription: Subscription | undefined): void {
    if (subscription) this.#subscriptions.set(sourceId, subscription);
    else this.#subscriptions.delete(sourceId);
    this.#stale.add(sourceId);
  }

  invalidateAll(): void {
    for (const sourceId of this.#subscriptions.keys()) this.#stale.add(sourceId);
  }

  templateChanged(key: ObjectKey): SelectionChange[] {
    return this.#interestedIn(key).map((sourceId) => {
      const selection = this.#current.get(sourceId);
      const added =
        this.#stale.has(sourceId) || isInherited(this.#current, sourceId) ? undefined : selection?.absorb(key);
      if (!added) this.#stale.add(sourceId);
      return { sourceId, keys: added?.length ? added : selection?.wanted.has(key) ? [key] : [] };
    });
  }

  /** Each is rebuilt as it is asked for. */
  *rebuildStale(catalogue: Catalogue): Generator<SelectionChange> {
    for (const sourceId of [...this.#stale]) yield { sourceId, keys: this.#rebuild(sourceId, catalogue) };
  }

  #interestedIn(key: ObjectKey): string[] {
    return [...new Set(interestsIn(key).flatMap((interest) => [...this.#interested.get(interest)]))];
  }

  #rebuild(sourceId: string, catalogue: Catalogue): ObjectKey[] {
    this.#stale.delete(sourceId);
    const before = this.#current.get(sourceId);
    for (const interest of before?.interests ?? []) this.#interested.delete(interest, sourceId);
    const subscription = this.#subscriptions.get(sourceId);
    const after =
      subscription && new Selection(subscription, catalogue, (interest) => this.#interested.add(interest, sourceId));
    if (after) this.#current.set(sourceId, after);
    else this.#current.delete(sourceId);

    const changed: ObjectKey[] = [];
    for (const key of before?.wanted.keys() ?? []) if (!after?.wanted.has(key)) changed.push(key);
    for (const [key, via] of after?.wanted ?? [])
      if (!before?.wanted.has(key) || before.wanted.get(key) !== via) changed.push(key);
    return changed;
  }
}
