import { parseKey, type ObjectKey } from '@umbra/api';
import type { ClusterInfo } from '@umbra/placement';
import { isOnlyForCharts } from '../charts/inputs.js';
import { releasesWith, whenRendered } from '../charts/outcome.js';
import { isConfiguration } from '../index/annotations.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Source } from '../index/source.js';
import { checksNeeding } from '../revisions/checks.js';
import { Head, Recorded, type Snapshot } from '../revisions/snapshot.js';
import { undoInForce } from '../revisions/undo.js';
import { KIND, type ClusterBinding } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { assess } from './assess.js';
import { whenForChecks, whenRun } from './check.js';
import { gated } from './gate.js';
import { reportOf, UNRECORDED, type Case, type Intent, type Outcome, type Wait } from './outcome.js';
import { holdingUnwanted, RELEASE, removalIn, whenDeparting, whenDropped, whenSpare, whenUndone } from './unwanted.js';
import { holding, whenWanted } from './wanted.js';

/** The Revision that a cluster is pinned to, or nothing if it follows the head. With 0, nothing is known to send. */
export function pinOf(index: DeliveryIndex, source: Source, { revision }: ClusterBinding): number | undefined {
  if (revision === undefined) return source.subscription.spec.rollout ? 0 : undefined;
  return index.histories.of(source.id).header(revision) ? revision : 0;
}

/** Why a pinned cluster does not have the head's version. */
function waitOfPin({ ledger: { rolledBackTo, waves }, binding, history }: Case, pin: number): Wait {
  if (rolledBackTo !== undefined)
    return { reason: 'RolledBack', message: `the Subscription is rolled back to Revision ${rolledBackTo}` };
  if (pin === history.latest) return UNRECORDED;
  const { revision, status } = waves?.find(({ name }) => name === binding.wave) ?? {};
  const wave = `wave ${binding.wave ?? 1}`;
  let message = `Revision ${history.latest} has yet to reach ${wave}`;
  if (revision === history.latest) message = `Revision ${revision} is in ${wave}, and has yet to start in this cluster`;
  else if (status?.next?.revision === history.latest)
    message = `Revision ${history.latest} waits for ${status.next.reason === 'WaitingForApproval' ? 'approval for' : 'a window of'} ${wave}`;
  return { reason: 'WaitingForWave', message };
}

/** The ledger must say so, and this replica must agree, since the leader may have yet to see that the undo has ended. */
function isRolledBack(context: Case): boolean {
  const { index, source, ledger } = context;
  return (
    ledger.rolledBackTo !== undefined &&
    index.memo(`undo ${source.id}`, () => undoInForce(context, source)) !== undefined
  );
}

function whenPinned(context: Case, pin: number): Outcome {
  const { ledger, binding, history, head } = context;
  const snapshot = new Recorded(history, pin);
  const forChecks = whenForChecks(context, snapshot.content(context.key) ? snapshot : head);
  if (forChecks) return forChecks;
  const pinned = assess(context, snapshot);
  if (pinned && (context.assume?.atPin || checksNeeding(snapshot, context.key)))
    return Object.assign(gated(context, whenWanted(context, snapshot, pinned), pin), {
      isForCheck: checksNeeding(snapshot, context.key) !== undefined,
    });
  const latest = assess(context, head);
  const wait = waitOfPin(context, pin);
  if (pinned) {
    const outcome = gated(context, whenWanted(context, snapshot, pinned), pin);
    const rendered = latest?.sendable?.rendered;
    const isLatest = rendered !== undefined && rendered.digest === pinned.sendable?.rendered.digest;
    Object.assign(outcome, { wanted: latest !== undefined, isBehind: !isLatest });
    if (outcome.action === 'hold' && !isLatest) outcome.rendered = undefined;
    else if (!isLatest) outcome.wait ??= wait;
    return outcome;
  }
  // What is about to come back with the cluster's wave is not removed meanwhile.
  const { undoneFrom } = binding;
  const hasFailed = undoneFrom !== undefined && undoneFrom === ledger.automaticUndo?.revision;
  if (pin > 0 && (!latest || hasFailed || isRolledBack(context))) {
    const outcome = removalIn(context, snapshot)
      ? whenDropped(context, snapshot)
      : undoneFrom !== undefined && whenUndone(context, [undoneFrom, pin]);
    const due = outcome && gated(context, outcome, pin);
    if (due) return latest ? Object.assign(due, { wait: due.wait ?? wait }) : due;
  }
  if (!latest) return holdingUnwanted(context, wait);
  const outcome = holding(context, latest, wait);
  // A rejected Revision has no claim to an object that it never sent.
  return ledger.rolledBackTo !== undefined && pin > 0 ? { ...outcome, say: 'none' } : outcome;
}

/** The Revision that a cluster is pinned to, under what is assumed. */
function assumedPin({ index, source, ledger, binding, assume }: Case): number | undefined {
  if (assume?.rolledOut && ledger.rolledBackTo === undefined) return undefined;
  const pin = pinOf(index, source, binding);
  const { sourceId, wave, revision = 0 } = assume?.promoted ?? {};
  return sourceId === source.id && wave === binding.wave ? Math.max(pin ?? 0, revision) : pin;
}

/** Nothing, unless the object is one that a HelmChart renders or takes values from. A feed's own template goes first. */
function whenForCharts(context: Case, snapshot: Snapshot): Outcome | undefined {
  const { index, key, cluster, entry } = context;
  const content = index.releases.chartsOf(key).size > 0 ? snapshot.content(key) : undefined;
  // The hub needs a copy of a chart's definition to serve its kind, and that copy must not contend with the chart's.
  const givesWay =
    content?.isFed === false && releasesWith(index, key, cluster.uid).some(({ holding }) => holding.as !== 'leaving');
  if (entry.isRendered || !content || givesWay) {
    const outcome = whenRendered(context);
    if (outcome) return gated(context, outcome, snapshot.revision);
    if (entry.isRendered || (givesWay && parseKey(key).groupKind === KIND.definition)) return { ...RELEASE };
  }
  if (!isConfiguration(key) || !isOnlyForCharts(snapshot.content(key) ? snapshot : context.head, key)) return undefined;
  return Object.assign(reportOf(index, key, cluster) ? whenSpare(context, entry.since) : { ...RELEASE }, {
    followsReport: true,
  });
}

function outcomeOf(context: Case): Outcome {
  const { source, entry, binding, head } = context;
  const pin = assumedPin(context);
  const forCharts = whenForCharts(context, pin === undefined ? head : new Recorded(context.history, pin));
  if (forCharts) return forCharts;
  if (source.deleting || binding.state) return gated(context, whenDeparting(context));
  if (entry.run) return gated(context, whenRun(context, entry.run));
  if (pin !== undefined) return whenPinned(context, pin);
  const forChecks = source.subscription.spec.rollout && whenForChecks(context, head);
  if (forChecks) return forChecks;
  const found = assess(context, head);
  return gated(context, found ? whenWanted(context, head, found) : whenDropped(context, head));
}

/** Nothing, unless the source's ledger has both the object and the cluster: what is not written down is not sent. */
export function caseOf(state: DeliveryState, source: Source, key: ObjectKey, cluster: ClusterInfo): Case | undefined {
  const { index, now, assume } = state;
  const ledger = index.ledgers.get(source.id);
  const entry = index.ledgers.entries(source.id).get(key);
  const binding = ledger?.seats[cluster.uid];
  if (!ledger || !entry || !binding || entry.run?.started.includes(cluster.uid) === false) return undefined;
  const [history, head] = [index.histories.of(source.id), new Head(index, source)];
  const rights = state.rights.about(source);
  return { index, rights, now, assume, source, key, cluster, ledger, entry, binding, history, head };
}

/** What one source says about one object in one cluster. */
export function intentOf(
  state: DeliveryState,
  source: Source,
  key: ObjectKey,
  cluster: ClusterInfo,
): Intent | undefined {
  const context = caseOf(state, source, key, cluster);
  if (!context) return undefined;
  const outcome = outcomeOf(context);
  const { apiVersion } = outcome.action === 'apply' ? outcome.template.object : context.entry;
  return Object.assign(outcome, { source, apiVersion });
}
