import type { DeliveryIndex } from './index/delivery-index.js';
import type { Source } from './index/source.js';
import type { Rights } from './rights.js';

/** All that a decision is made from. The same state gives the same decision, on every replica and in a plan. */
export type DeliveryState<R extends Rights = Rights> = {
  readonly index: DeliveryIndex;
  readonly rights: R;
  /** In epoch milliseconds. */
  readonly now: number;
  /** Set to ask what will come of something, rather than what to order now. */
  readonly assume?: {
    /** Every pause has ended, and so has every wait for approval or for a failover. */
    readonly resumed?: boolean;
    /** Every wave has gone. */
    readonly rolledOut?: boolean;
    /** One wave of one source has gone to this Revision. */
    readonly promoted?: { sourceId: string; wave: string; revision: number };
    /** No later Revision exists than the one that each cluster is pinned to. */
    readonly atPin?: boolean;
    /** No change waits for a thaw, a dependency or a phase. */
    readonly ungated?: boolean;
  };
};

/** The same state, for the decisions of one source. See `Rights.about`. */
export const stateFor = ({ index, rights, now, assume }: DeliveryState, source: Source): DeliveryState => ({
  index,
  rights: rights.about(source),
  now,
  assume,
});
