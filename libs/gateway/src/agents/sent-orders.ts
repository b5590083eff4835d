import type { ObjectKey, Order } from '@umbra/api';
import { HOLD_STAMP } from '@umbra/delivery';

/** In a stamp, it comes before the order's `ifRunning`. */
const IF_RUNNING = '@';

/** What a cluster has reported of an object. It can be out of date: a report takes time, and can be lost. */
export type Premise = {
  /** The digest of the last order that the cluster has answered. */
  answered: string | undefined;
  /** The digest of the version that it runs, or '' if it has none. */
  running: string;
  /** Whether the agent takes heed of `ifRunning`. */
  isChecked: boolean;
};

/** The orders that one agent has, from which follows what it has yet to be sent. */
export class SentOrders {
  readonly #stamps: Map<ObjectKey, string>;
  /** For each object that is held, the stamp of the order before the hold. The agent may have carried that out. */
  readonly #beforeHold = new Map<ObjectKey, string>();

  constructor(stamps: Iterable<[ObjectKey, string]>) {
    this.#stamps = new Map(stamps);
  }

  keys(): Iterable<ObjectKey> {
    return this.#stamps.keys();
  }

  /** Whether the agent has this very order, or with none, has no order for the object. */
  has(key: ObjectKey, order: Order | undefined): boolean {
    return this.#stamps.get(key) === order?.stamp;
  }

  note(key: ObjectKey, order: Order | undefined): void {
    const before = this.#stamps.get(key);
    if (order?.action === 'hold' && before !== undefined) this.#beforeHold.set(key, before);
    else this.#beforeHold.delete(key);
    if (order) this.#stamps.set(key, order.stamp);
    else this.#stamps.delete(key);
  }

  /**
   * What to send for a version that was chosen by what the cluster has reported. If the cluster has moved on since, that
   * version would send it back. So this gives nothing while an order is unanswered, and has the agent check the rest.
   */
  guarded(order: Order & { action: 'apply' }, { answered, running, isChecked }: Premise): Order | undefined {
    const last = this.#stamps.get(order.key) ?? HOLD_STAMP;
    // An agent can drop an order for the hold that follows it, so waiting is left to those that cannot check.
    const awaited = last === HOLD_STAMP && !isChecked ? (this.#beforeHold.get(order.key) ?? last) : last;
    const needsNoAnswer = awaited === HOLD_STAMP || awaited === order.stamp || awaited.includes(IF_RUNNING);
    if (!needsNoAnswer && !(answered && awaited.startsWith(answered))) return undefined;
    if (!isChecked) return order;

    const stamp = `${order.stamp}${IF_RUNNING}${running}`;
    const isCarriedOut = running === order.digest && last.startsWith(order.stamp + IF_RUNNING);
    return last === stamp || isCarriedOut ? undefined : { ...order, stamp, ifRunning: running };
  }
}
