import type { Observed } from '@umbra/apiserver';
import { withTransitionTimes } from '@umbra/interpreter';
import { timestamp, type JsonObject } from '@umbra/kube';

/** What a Subscription's or a Delivery's status is about. It is stored beside the status. */
export type StatusBasis = {
  /** A read shows the status as it is only while its Subscription has this fingerprint. */
  fingerprint: string;
  /**
   * When its writer last saw the Subscription's contents change. A change that is taken back at once leaves the same
   * fingerprint, and whoever read the status in between must still get a watch event.
   */
  changedAt: number | undefined;
};

export function observedWith(status: JsonObject, basis: StatusBasis, before: Observed | undefined): Observed {
  return {
    status: withTransitionTimes(status, before?.status, timestamp()),
    summary: { ...basis, changedAt: basis.changedAt ?? before?.summary?.changedAt },
  };
}
