import type { ObjectKey, Receipt } from '@umbra/api';
import type { Outcome } from '../hub/reporter.js';
import { isUndisturbed, type Seen } from './ownership.js';
import { whileHeld } from './receipts.js';
import type { ApplyOrder } from './writes.js';

export const DRIFTED = 'it was changed in the cluster, and is yet to be put back';

/** Checks an order's `ifRunning`, so that a choice which the hub made from a late report sends nothing back a version. */
export class Preconditions {
  /** The digest of the last version that this process set out to write. A write that timed out may have been made. */
  readonly #attempted = new Map<ObjectKey, string>();

  attempt({ key, digest }: ApplyOrder): void {
    this.#attempted.set(key, digest);
  }

  forget(key: ObjectKey): void {
    this.#attempted.delete(key);
  }

  holds({ key, digest, ifRunning }: ApplyOrder, seen: Seen | undefined, last: Receipt | undefined): boolean {
    if (ifRunning === undefined) return true;
    const running = this.#running(key, seen, last);
    if (running !== undefined) return running === ifRunning || running === digest;
    // What looks like drift may be a later version, which an earlier process applied and never reported.
    return seen === undefined || digest !== ifRunning;
  }

  /** What to report in place of carrying out an order. The hub must learn what runs, or it would never choose again. */
  refusal(key: ObjectKey, seen: Seen | undefined, last: Receipt | undefined): Outcome | undefined {
    const held = whileHeld(key, seen, last);
    const [receipt, running] = [held?.receipt ?? last, this.#running(key, seen, last)];
    if (!running || running === receipt?.digest) return held;
    return { ...held, receipt: { ...receipt, key, digest: running, state: 'Failed', message: DRIFTED } };
  }

  /** The digest of the version that the cluster was last given, or '' if none. Nothing, if that is not known. */
  #running(key: ObjectKey, seen: Seen | undefined, last: Receipt | undefined): string | undefined {
    if (seen && last?.digest && isUndisturbed(seen, last)) return last.digest;
    return this.#attempted.get(key) ?? (last?.state === 'Removed' ? '' : undefined);
  }
}
