import type { ObjectKey } from '@umbra/api';
import { oneLine, type Health, type Target } from '@umbra/interpreter';
import type { ClusterInfo } from '@umbra/placement';
import type { Reading } from '../index/readings.js';
import { describeSource } from '../index/source.js';
import { decide, type Decision } from '../orders/order.js';
import type { Intent, Wait, WaitReason } from '../orders/outcome.js';
import { reportKey, type StoredReport } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { concealer } from '../plan/concealing.js';

/** Why an object is not ready in a cluster. */
export type Problem = {
  reason: string;
  /** It may hold what the cluster said. */
  message: string;
  /** Whether the cluster has the version that it should. */
  applied: boolean;
  /** Whether waiting will not mend it. */
  stuck: boolean;
  /** All is well at the cluster's own Revision, which is not the latest. */
  behind?: boolean;
};

const STUCK: ReadonlySet<WaitReason> = new Set(['Forbidden', 'OverrideFailed', 'RolledBack']);

const unapplied = (reason: string, message: string, stuck = false): Problem => ({
  reason,
  message,
  applied: false,
  stuck,
});

function waiting({ reason, message, inherited }: Wait): Problem {
  const behind = reason === 'WaitingForWave' || reason === 'RolledBack';
  return { ...unapplied(reason, message, STUCK.has(reason) && !inherited), behind };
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
    const message = report?.value.message;
    // What a cluster says can quote the object, and status is the same for all who read it.
    this.#report =
      report && message ? { ...report.value, message: concealer(state, key, undefined)(message) } : report?.value;
    this.#reading = index.readings.of(report);
  }

  /** What this cluster adds to the template's aggregated status. */
  get target(): Target {
    const { ruling } = this.decision;
    const isEarlier = ruling?.action === 'apply' && ruling.wait !== undefined;
    const current = !isEarlier && this.#has(ruling) && this.#reading?.observed === true;
    const health: Health = current && this.#reading ? this.#reading.health : { state: 'Progressing' };
    return { count: 1, clusters: [this.#cluster.name], live: this.#reading?.live, current, health };
  }

  /** Two statuses that agree in this, and in being current, have the same `target` but for its cluster. */
  get readingNumber(): number {
    return this.#reading?.number ?? 0;
  }

  /** Why the cluster does not have the object as one source's head has it, in good health, or does not lack it likewise. */
  problemFor(sourceId: string): Problem | undefined {
    const { intents, ruling } = this.decision;
    const intent = intents.find(({ source }) => source.id === sourceId);
    if (!intent) return unapplied('Pending', 'it has yet to be placed');
    if (intent.action === 'remove' || intent.action === 'release') return this.#removalProblem(intent);
    if (intent.isSettled) return undefined;
    if (!intent.isBehind && ruling !== intent) {
      // A tenant's dependency, such as a CRD, may well be delivered by an administrator.
      const isSupplied = intent.wait?.reason === 'Forbidden' && ruling?.action === 'apply' && !ruling.wait;
      if (intent.wanted && isSupplied && this.#has(ruling)) return this.#healthProblem();
      if (!intent.wanted && ruling?.wanted && ruling.say !== 'none') return undefined;
    }
    if (intent.say === 'none' && !intent.wanted && this.#report?.state === 'Removed') return undefined;
    if (intent.action === 'hold') return this.#has(intent) ? this.#healthProblem() : waiting(intent.wait);

    const problem = this.#has(intent) ? this.#healthProblem() : this.#applyProblem(intent);
    if (!intent.wait) return problem;
    const wait = waiting(intent.wait);
    // After an undo, what people ask is whether the earlier version is back and well.
    return problem && wait.reason === 'RolledBack' ? problem : { ...wait, behind: wait.behind && !problem };
  }

  /** Whether a source that no longer wants it there may forget it. */
  isReleasedBy(sourceId: string): boolean {
    const { intents, ruling, order } = this.decision;
    const action = intents.find(({ source }) => source.id === sourceId)?.action;
    if (action !== 'remove') return action === undefined || action === 'release';
    // The object stays for another source, whose ledger now answers for it.
    if (ruling?.action !== 'remove') return true;
    return order?.action === 'remove' && this.#report?.state === 'Removed' && this.#report.digest === order.digest;
  }

  /** Why it has not been removed. */
  get removalObstacle(): string | undefined {
    const { ruling, order, obstacle } = this.decision;
    if (order?.action !== 'remove') return (obstacle ?? ruling?.wait)?.message;
    const { digest, lastDigest, message } = this.#report ?? {};
    return (digest || lastDigest) === order.digest ? message : undefined;
  }

  #healthProblem(): Problem | undefined {
    const { state, reason = state, cause } = this.#reading?.health ?? { state: 'Progressing' };
    if (state === 'Healthy') return undefined;
    return {
      reason,
      // The agent has looked at pods and Events, and so knows more than the object's own status says.
      message:
        oneLine(this.#report?.message) ?? cause ?? (state === 'Failed' ? 'it has failed' : 'it is not healthy yet'),
      applied: true,
      stuck: state === 'Failed',
    };
  }

  #applyProblem({ rendered: { digest }, replacesFound }: Extract<Intent, { action: 'apply' }>): Problem {
    const { ruling } = this.decision;
    if (ruling && (ruling.action === 'hold' || digestOfIntent(ruling) !== digest)) {
      const other = describeSource(ruling.source);
      return ruling.wait
        ? unapplied(ruling.wait.reason, `${other} holds it: ${ruling.wait.message}`)
        : unapplied('SubscriptionConflict', `${other} is older, and sends another version`, true);
    }
    if (this.#report?.digest === '' && this.#report.message) return unapplied('Waiting', this.#report.message);
    if (this.#report?.digest !== digest) return unapplied('Pending', 'the cluster has yet to report this version');
    if (replacesFound && this.#report.state === 'Conflict')
      return unapplied('Replacing', 'Helm has left one of its name');
    return unapplied(
      this.#report.state === 'Conflict' ? 'Conflict' : (this.#report.reason ?? 'ApplyFailed'),
      this.#report.message ?? '',
      true,
    );
  }

  #removalProblem({ source, wait }: Intent): Problem | undefined {
    const { obstacle } = this.decision;
    if (this.isReleasedBy(source.id)) return wait && waiting(wait);
    if (obstacle) return waiting(obstacle);
    const refusal = this.removalObstacle;
    return refusal
      ? unapplied('NotRemoved', refusal)
      : unapplied('Pending', 'the cluster has yet to confirm that it is removed');
  }

  /** Whether the cluster has reported the very content that an intent is for. */
  #has(intent: Intent | undefined): boolean {
    return this.#report?.state === 'Applied' && this.#report.digest === digestOfIntent(intent);
  }
}
