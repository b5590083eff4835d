import { readRights, type FleetRights, type HubState } from '@umbra/access';
import type { Kinds, WatchCache } from '@umbra/apiserver';
import { BoundIndex, Indexer, type DeliveryIndex, type Invalidation } from '@umbra/delivery';
import type { Logger } from 'pino';

/** A timer does not follow a step of the wall clock, so an expiry is looked for this often. */
const EXPIRY_CHECK_MS = 1000;

/**
 * Feeds the watch cache to the indexes, and tells subscribers what each batch of changes may have affected. Unlike the
 * controllers, it runs on every replica.
 */
export class Informer {
  readonly bound: BoundIndex;
  readonly #indexer: Indexer<FleetRights>;
  readonly #subscribers = new Set<(invalidation: Invalidation) => void>();
  readonly #log: Logger;
  #expiryCheck: NodeJS.Timeout | undefined;

  constructor({ cache, kinds, log }: { cache: WatchCache; kinds: Kinds; log: Logger }, signal: AbortSignal) {
    this.#log = log;
    this.#indexer = new Indexer(cache, kinds, readRights, Date.now());
    this.bound = new BoundIndex(cache);
    cache.onChange((change) => {
      this.#indexer.absorb(change);
      this.bound.absorb(change);
    });
    cache.afterChanges(() => signal.aborted || this.#settle());
    signal.addEventListener('abort', () => clearTimeout(this.#expiryCheck));
    this.#settle();
  }

  get index(): DeliveryIndex {
    return this.#indexer.index;
  }

  /** The state to decide from at this moment. Ask again after an `await`. */
  readonly state = (): HubState => this.#indexer.state(Date.now());

  /** The same, for the gate and for answering requests. Nothing that is sent to a cluster may be decided from it. */
  readonly requestState = (): HubState => {
    const state = this.state();
    return { ...state, rights: state.rights.forRequests() };
  };

  /** A subscriber is called while the writer of the change waits, so it should only note what to look at later. */
  subscribe(subscriber: (invalidation: Invalidation) => void, signal: AbortSignal): void {
    this.#subscribers.add(subscriber);
    signal.addEventListener('abort', () => this.#subscribers.delete(subscriber));
  }

  #settle(): void {
    for (const invalidation of this.#indexer.settle(Date.now())) {
      for (const subscriber of this.#subscribers) {
        try {
          subscriber(invalidation);
        } catch (err) {
          this.#log.warn({ err, type: invalidation.type }, 'cannot take note of a change');
        }
      }
    }
    if (this.#expiryCheck || this.state().rights.validUntil === Infinity) return;
    this.#expiryCheck = setTimeout(() => {
      this.#expiryCheck = undefined;
      this.#settle();
    }, EXPIRY_CHECK_MS);
  }
}
