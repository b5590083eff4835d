import { describeKey, type ObjectKey } from '@umbra/api';
import type { User } from '@umbra/kube';
import { eligibility, type ClusterInfo } from '@umbra/placement';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { isUpToDate, removalPolicyOf } from '../index/source.js';
import type { RemovalPart } from '../revisions/parts.js';
import { tombstoneOf } from '../revisions/removal-cause.js';
import type { Snapshot } from '../revisions/snapshot.js';
import type { Clearance } from '../rights.js';
import type { LedgerEntry, RemovalPolicy } from '../schema.js';
import { assess } from './assess.js';
import { authorize } from './authority.js';
import { runningVersion } from './fallback.js';
import { isPaused, PAUSED, PENDING, reportOf, UNRECORDED, type Case, type Outcome, type Wait } from './outcome.js';
import { applying } from './wanted.js';

export const RELEASE: Outcome = { action: 'release', say: 'none', wanted: false };

/** Whether a source's ledger alone answers for an object that is in a cluster. */
export function isOnlyHolder(index: DeliveryIndex, key: ObjectKey, cluster: ClusterInfo): boolean {
  const report = reportOf(index, key, cluster)?.value;
  return index.ledgers.covering(key, cluster.uid).length === 1 && report !== undefined && report.state !== 'Removed';
}

/** What is said of an unwanted object before anything else is: that the source may not remove it, or is paused. */
function beforeAll(context: Case): Outcome | undefined {
  const { index, rights, source, key, cluster } = context;
  // Whoever deletes a Subscription has shown the right to remove all that it has put in clusters.
  const vouched = source.deleting && isOnlyHolder(index, key, cluster);
  if (!vouched && rights.denial(source.owner, 'delete', key, cluster)) return { ...RELEASE };
  return isPaused(context) ? leftAlone(context, PAUSED) : undefined;
}

export function leftAlone({ index, rights, source, key, cluster, history }: Case, wait: Wait): Outcome {
  const object = history.lastTemplate(key)?.object ?? index.templates.get(key)?.object;
  const hasSay = !object || !rights.clearance([source.owner], object, cluster).denial;
  return { action: 'hold', say: hasSay ? (wait === PAUSED ? 'pause' : 'keep') : 'none', wanted: false, wait };
}

/** Holds an object that the head does not want. */
export function holdingUnwanted(context: Case, wait: Wait): Outcome {
  return beforeAll(context) ?? leftAlone(context, wait);
}

/** Keeps an object as the cluster has it, and puts it back if it drifts. */
function staying(context: Case, wait: Wait): Outcome {
  const running = runningVersion(context);
  const outcome = running ? applying(context, running, 'keep', wait) : leftAlone(context, wait);
  return Object.assign(outcome, { wanted: false, followsReport: true });
}

/** The annotation as it was last written, even after the object was dropped, except that nothing takes back a Keep. */
export function lastRemovalPolicy(index: DeliveryIndex, key: ObjectKey, entry: LedgerEntry): RemovalPolicy | undefined {
  if (entry.onRemove?.policy === 'Keep') return entry.onRemove;
  const template = index.templates.get(key);
  if (template) return removalPolicyOf(template);
  const tombstone = tombstoneOf(index, key);
  return tombstone && tombstone.at >= entry.since ? tombstone.onRemove : entry.onRemove;
}

function removing(context: Case, markedAt: number, between?: [number, number]): Outcome {
  const { index, rights, source, key, cluster, entry, ledger } = context;
  // `Delete` destroys data, so it counts only if whoever wrote the annotation may delete in this cluster.
  const { policy, writer } = lastRemovalPolicy(index, key, entry) ?? {};
  const honoured =
    policy === 'Keep' ||
    source.subscription.spec.delegate ||
    (writer && !rights.denial(writer, 'delete', key, cluster));
  return {
    action: 'remove',
    say: 'remove',
    wanted: false,
    markedAt: Math.max(markedAt, ledger.undoneAt ?? 0, ledger.automaticUndo?.at ?? 0),
    onRemove: honoured ? policy : undefined,
    between,
  };
}

/**
 * Whether the source is leaving the cluster altogether. The ledger must say so, and this replica must come to the same
 * view from its own state, because a leader whose process was suspended can write a mark that is out of date.
 */
function isLeaving({ now, source, cluster, ledger, binding }: Case): boolean {
  if (binding.state !== 'leaving') return false;
  if (source.deleting) return true;
  if (ledger.basis !== source.changedAt) return false;
  return binding.displaced === true || !eligibility(source.subscription.spec, cluster, { placed: true, now }).eligible;
}

const DEPARTURE_WAITS: Partial<Record<string, Wait>> = {
  awaiting: { reason: 'AwaitingApproval', message: 'its removal waits for `kubectl umbra approve`' },
  retiring: { reason: 'FailingOver', message: 'it is removed once its replacements are ready' },
};

/** What to do about any object, once the cluster is no longer chosen. */
export function whenDeparting(context: Case): Outcome {
  const { binding, source, cluster, assume } = context;
  const first = beforeAll(context);
  if (first) return first;
  const wait = source.deleting ? undefined : DEPARTURE_WAITS[binding.state ?? ''];
  if (wait && !assume?.resumed)
    return staying(context, binding.state === 'retiring' && cluster.drain ? { ...wait, reason: 'Draining' } : wait);
  return wait || isLeaving(context) ? removing(context, binding.since) : leftAlone(context, PENDING);
}

/** Everyone who caused a removal must have the right to it, unless someone who has it deleted the template later. */
function removalDenial(context: Case, snapshot: Snapshot, { authors, at }: RemovalPart): string | undefined {
  const { index, rights, key, cluster } = context;
  const ask = (user: User): Clearance => ({ denial: rights.denial(user, 'delete', key, cluster) });
  const denials = authors.map((author) =>
    authorize(context, snapshot, { author, id: key, digest: () => undefined }, ask),
  );
  const denial = denials.find((found) => found.denial)?.denial;
  const tombstone = denial === undefined ? undefined : tombstoneOf(index, key);
  return tombstone && tombstone.at >= at && !ask(tombstone.by).denial ? undefined : denial;
}

function removalWait(context: Case, snapshot: Snapshot, removal: RemovalPart): Wait | undefined {
  const denial = removalDenial(context, snapshot, removal);
  if (denial) return { reason: 'Forbidden', message: denial };
  const held = removal.parents?.find((parent) => assess(context, snapshot, parent)?.wait);
  return held === undefined
    ? undefined
    : { reason: 'StillNeeded', message: `${describeKey(held)} is held at a version that uses it` };
}

/** The recorded removal that ends the ledger's entry, in the snapshot that the cluster is at. */
export function removalIn({ history, key, entry }: Case, snapshot: Snapshot): RemovalPart | undefined {
  const part = history.at(key, snapshot.revision);
  return part?.type === 'removal' && part.since === entry.since ? part : undefined;
}

/** What to do about an object that has been dropped from a source. Nothing is removed until that is recorded. */
export function whenDropped(context: Case, snapshot: Snapshot): Outcome {
  const { index, source, key, cluster, ledger, entry, binding } = context;
  const first = beforeAll(context);
  if (first) return first;
  if (entry.removeAt === undefined || !isUpToDate(ledger, source)) return leftAlone(context, PENDING);
  if (source.access) return removing(context, entry.removeAt);
  const removal = removalIn(context, snapshot);
  if (!removal) return leftAlone(context, UNRECORDED);
  const wait = removalWait(context, snapshot, removal);
  if (!wait) return removing(context, entry.removeAt, [removal.from - 1, removal.from]);
  const report = reportOf(index, key, cluster)?.value;
  if (!report && binding.since > entry.removeAt) return { ...RELEASE, followsReport: true };
  // A report that it is gone may be older than an apply that is still unanswered, so the ledger does not let go.
  if (report?.state === 'Removed') return { action: 'hold', say: 'none', wanted: false, wait, followsReport: true };
  return staying(context, wait);
}

/** What to do about an object that came with a Revision which has been undone. The undo showed its right to remove it. */
export function whenUndone(context: Case, between: [number, number]): Outcome {
  const isPlaced = isUpToDate(context.ledger, context.source);
  return beforeAll(context) ?? (isPlaced ? removing(context, 0, between) : leftAlone(context, PENDING));
}

/** What to do about an object that only checks needed. No Revision records that it is no longer wanted. */
export function whenSpare(context: Case, markedAt: number): Outcome {
  return beforeAll(context) ?? removing(context, markedAt);
}
