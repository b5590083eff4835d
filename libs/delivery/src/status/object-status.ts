import type { ObjectKey } from '@umbra/api';
import type { Health, Target } from '@umbra/interpreter';
import { byName, type Member } from '@umbra/placement';
import type { FleetCluster } from '../index/clusters.js';
import type { Model } from '../index/indexer.js';
import type { Reading } from '../index/readings.js';
import { describeSender } from '../index/source.js';
import { reportKey, type StoredReport } from '../schema.js';
import { decide, type Decision } from '../orders/order.js';
import type { Stance } from '../orders/intent.js';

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

/** Parses a report now, so that a `Standing` that is made later need not. */
export function readAhead(model: Model, key: ObjectKey, clusterUid: string): void {
  model.readings.of(model.records.get<StoredReport>(reportKey(key, clusterUid)));
}

const digestOfStance = (stance: Stance | undefined): string | undefined =>
  stance?.action === 'apply' || stance?.action === 'hold' ? stance.rendered?.digest : undefined;

/** How one object stands in one cluster: what it was told, and what it reported. */
export class Standing {
  readonly decision: Decision;
  readonly #cluster: Member;
  readonly #report: StoredReport | undefined;
  readonly #reading: Reading | undefined;

  constructor(model: Model, key: ObjectKey, cluster: Member) {
    const report = model.records.get<StoredReport>(reportKey(key, cluster.uid));
    this.decision = decide(model, key, cluster);
    this.#cluster = cluster;
    this.#report = report?.value;
    this.#reading = model.readings.of(report);
  }

  /** As the template's aggregated status sees it. */
  get target(): Target {
    const current = this.#has(this.decision.ruling) && this.#reading?.observed === true;
    const health: Health = current && this.#reading ? this.#reading.health : { state: 'Progressing' };
    return { cluster: this.#cluster.name, live: this.#reading?.live, current, health };
  }

  /** As a sender that wants it there sees it. */
  problemFor(senderId: string): Problem | undefined {
    const { stances, ruling } = this.decision;
    const stance = stances.find(({ sender }) => sender.id === senderId);
    const unapplied = (reason: string, message: string, stuck: boolean): Problem => ({
      reason,
      message,
      applied: false,
      stuck,
    });
    // A tenant's dependency, such as a CRD, may well be delivered by an administrator.
    const suppliedByAnother = stance?.action === 'hold' && stance.reason === 'Forbidden' && ruling?.action === 'apply';
    if (this.#has(suppliedByAnother ? ruling : stance)) {
      const { state, reason = state } = this.#reading?.health ?? { state: 'Progressing' };
      if (state === 'Healthy') return undefined;
      return {
        reason,
        message: state === 'Failed' ? 'it has failed' : 'it is not healthy yet',
        applied: true,
        stuck: state === 'Failed',
      };
    }
    if (stance?.action === 'hold')
      return unapplied(
        stance.reason,
        stance.message,
        stance.reason === 'Forbidden' || stance.reason === 'OverrideFailed',
      );
    if (stance?.action !== 'apply' || !ruling) return unapplied('Pending', 'it has yet to be placed', false);
    if (ruling.action === 'hold')
      return unapplied(ruling.reason, `${describeSender(ruling.sender)} holds it: ${ruling.message}`, false);
    if (digestOfStance(ruling) !== stance.rendered.digest) {
      return unapplied(
        'SubscriptionConflict',
        `${describeSender(ruling.sender)} is older, and sends another version`,
        true,
      );
    }
    if (this.#report?.digest !== stance.rendered.digest)
      return unapplied('Pending', 'the cluster has yet to report this version', false);
    return unapplied(this.#report.state === 'Conflict' ? 'Conflict' : 'ApplyFailed', this.#report.message ?? '', true);
  }

  /** Whether a sender that no longer wants it there may forget it. */
  isReleasedBy(senderId: string): boolean {
    const { stances, order } = this.decision;
    const action = stances.find(({ sender }) => sender.id === senderId)?.action;
    if (action !== 'remove') return action === undefined || action === 'release';
    // The object stays for another sender, whose ledger now answers for it.
    if (order?.action !== 'remove') return true;
    return this.#report?.state === 'Removed' && this.#report.digest === order.digest;
  }

  /** Why it has not been removed. */
  get removalObstacle(): string | undefined {
    const { ruling, order } = this.decision;
    if (ruling?.action === 'hold') return ruling.message;
    return order?.action === 'remove' && this.#report?.digest === order.digest ? this.#report.message : undefined;
  }

  #has(stance: Stance | undefined): boolean {
    return this.#report?.state === 'Applied' && this.#report.digest === digestOfStance(stance);
  }
}

/** The clusters that a sender sends to now. */
export function activeClusters(model: Model, senderId: string): FleetCluster[] {
  if (model.sender(senderId)?.deleting !== false) return [];
  return Object.entries(model.ledgers.get(senderId)?.seats ?? {}).flatMap(([uid, { state }]) =>
    state ? [] : (model.clusters.get(uid) ?? []),
  );
}

/** Every cluster that should have a template, in order of name. */
export function targetClusters(model: Model, key: ObjectKey): FleetCluster[] {
  const clusters = new Set(model.selections.wanting(key).flatMap((senderId) => activeClusters(model, senderId)));
  return [...clusters].sort(byName);
}
