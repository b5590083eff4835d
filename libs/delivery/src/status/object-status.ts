import type { ObjectKey } from '@umbra/api';
import type { Health, Target } from '@umbra/interpreter';
import type { ClusterInfo } from '@umbra/placement';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Reading } from '../index/readings.js';
import { describeSource } from '../index/source.js';
import type { Intent } from '../orders/intent.js';
import { decide, type Decision } from '../orders/order.js';
import { reportKey, type StoredReport } from '../schema.js';
import type { DeliveryState } from '../state.js';

/** Why an object is not ready in a cluster. */
export type Problem = {
  reason: string;
  /** It may hold what the cluster said. */
  message: string;
  /** Whether the cluster has the version that it should. */
  applied: boolean;
  /** Whether waiting will not mend it. */
  stuck: boolean;
};

/** Parses a report now, so that an `ObjectStatus` that is made later need not. */
export function readAhead(index: DeliveryIndex, key: ObjectKey, clusterUid: string): void {
  index.readings.of(index.stored.get<StoredReport>(reportKey(key, clusterUid)));
}

const digestOfIntent = (intent: Intent | undefined): string | undefined =>
  intent?.action === 'apply' || intent?.action === 'hold' ? intent.rendered?.digest : undefined;

/** How one object stands in one cluster: what it was told, and what it reported. */
export class ObjectStatus {
  readonly decision: Decision;
  readonly #cluster: ClusterInfo;
  readonly #report: StoredReport | undefined;
  readonly #reading: Reading | undefined;

  constructor(state: DeliveryState, key: ObjectKey, cluster: ClusterInfo) {
    const { index } = state;
    const report = index.stored.get<StoredReport>(reportKey(key, cluster.uid));
    this.decision = decide(state, key, cluster);
    this.#cluster = cluster;
    this.#report = report?.value;
    this.#reading = index.readings.of(report);
  }

  /** What this cluster adds to the template's aggregated status. */
  get target(): Target {
    const current = this.#has(this.decision.ruling) && this.#reading?.observed === true;
    const health: Health = current && this.#reading ? this.#reading.health : { state: 'Progressing' };
    return { cluster: this.#cluster.name, live: this.#reading?.live, current, health };
  }

  /** Why the object is not ready, from the side of one source that wants it there. */
  problemFor(sourceId: string): Problem | undefined {
    const { intents, ruling } = this.decision;
    const intent = intents.find(({ source }) => source.id === sourceId);
    const unapplied = (reason: string, message: string, stuck: boolean): Problem => ({
      reason,
      message,
      applied: false,
      stuck,
    });
    // A tenant's dependency, such as a CRD, may well be delivered by an administrator.
    const suppliedByAnother = intent?.action === 'hold' && intent.reason === 'Forbidden' && ruling?.action === 'apply';
    if (this.#has(suppliedByAnother ? ruling : intent)) {
      const { state, reason = state } = this.#reading?.health ?? { state: 'Progressing' };
      if (state === 'Healthy') return undefined;
      return {
        reason,
        message: state === 'Failed' ? 'it has failed' : 'it is not healthy yet',
        applied: true,
        stuck: state === 'Failed',
      };
    }
    if (intent?.action === 'hold')
      return unapplied(
        intent.reason,
        intent.message,
        intent.reason === 'Forbidden' || intent.reason === 'OverrideFailed',
      );
    if (intent?.action !== 'apply' || !ruling) return unapplied('Pending', 'it has yet to be placed', false);
    if (ruling.action === 'hold')
      return unapplied(ruling.reason, `${describeSource(ruling.source)} holds it: ${ruling.message}`, false);
    if (digestOfIntent(ruling) !== intent.rendered.digest) {
      return unapplied(
        'SubscriptionConflict',
        `${describeSource(ruling.source)} is older, and sends another version`,
        true,
      );
    }
    if (this.#report?.digest !== intent.rendered.digest)
      return unapplied('Pending', 'the cluster has yet to report this version', false);
    return unapplied(this.#report.state === 'Conflict' ? 'Conflict' : 'ApplyFailed', this.#report.message ?? '', true);
  }

  /** Whether a source that no longer wants it there may forget it. */
  isReleasedBy(sourceId: string): boolean {
    const { intents, order } = this.decision;
    const action = intents.find(({ source }) => source.id === sourceId)?.action;
    if (action !== 'remove') return action === undefined || action === 'release';
    // The object stays for another source, whose ledger now answers for it.
    if (order?.action !== 'remove') return true;
    return this.#report?.state === 'Removed' && this.#report.digest === order.digest;
  }

  /** Why it has not been removed. */
  get removalObstacle(): string | undefined {
    const { ruling, order } = this.decision;
    if (ruling?.action === 'hold') return ruling.message;
    return order?.action === 'remove' && this.#report?.digest === order.digest ? this.#report.message : undefined;
  }

  /** Whether the cluster has reported the very content that an intent is for. */
  #has(intent: Intent | undefined): boolean {
    return this.#report?.state === 'Applied' && this.#report.digest === digestOfIntent(intent);
  }
}
