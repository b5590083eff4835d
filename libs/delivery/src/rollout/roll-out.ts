import type { ObjectKey } from '@umbra/api';
import { orderWaves, type ClusterInfo, type FilledWave } from '@umbra/placement';
import { checkOf } from '../index/feeds.js';
import { adoptRollout } from '../ledger/format-1-rollout.js';
import type { Outlook, Pinned } from '../ledger/next-pins.js';
import { hasPassed } from '../revisions/gates.js';
import type { CheckRun, Ledger, Rollout, WaveProgress } from '../schema.js';
import { admit, firstProgress, takeBack } from './admission.js';
import { isRejected, newest, wavesInForce, type Failure, type RolloutStep } from './rollout-step.js';
import { absenceOf, problemAtPin, type Standing } from './standing.js';
import { describeStandings, WaveStep } from './wave.js';

/** Enough to return to when the last two both prove bad. */
const HEALTHY_KEPT = 3;

type RolledOut = { pinned: Pinned; failure?: Failure } & Outlook;

/** A cluster that has just been chosen starts at a Revision that has passed its wave, and goes on from there like the others. */
function seat(step: RolloutStep, wave: FilledWave, { revision = 0, undone }: WaveProgress): void {
  const { index, source, previous, seats, gates } = step;
  const { latest } = index.histories.of(source.id);
  // One edit can both choose a cluster and change what is sent, and the cluster is not to get what came before it.
  const isCutDue = latest === (previous?.rollout?.revision ?? latest) && index.unrecorded(source).size > 0;
  const isOpen =
    !wave.windows?.length &&
    wave.maxConcurrent === undefined &&
    previous?.waves?.find(({ name }) => name === wave.name)?.status.state !== 'Halted';
  const first =
    undone !== undefined || isOpen
      ? revision
      : newest(step, (number) => number <= revision && hasPassed(gates, number, wave));
  for (const { uid } of wave.clusters) {
    const binding = seats[uid];
    if (!binding) continue;
    binding.wave = wave.name;
    if (!isCutDue || step.rollback.rolledBackTo !== undefined) binding.revision ??= first ?? 0;
  }
}

/** Adds the Revision that each cluster is healthy on. It is looked at until it is, also after its wave has passed. */
function noteHealthy(step: RolloutStep): { lastHealthy: Ledger['lastHealthy']; isAwaited: boolean } {
  const { placement, previous, spec } = step;
  if (spec.onFailure !== 'Undo') return { lastHealthy: undefined, isAwaited: false };
  const lastHealthy: Ledger['lastHealthy'] = {};
  let isAwaited = false;
  for (const cluster of placement.chosen) {
    const { revision = 0, wave } = previous?.seats[cluster.uid] ?? {};
    const known = (previous?.lastHealthy?.[cluster.uid] ?? []).filter((number) => !isRejected(step, number));
    const isNew = revision > 0 && !known.includes(revision) && !isRejected(step, revision);
    const check = checkOf(step.source.subscription, wave);
    const isWell =
      isNew &&
      absenceOf(step, cluster) !== 'offline' &&
      !problemAtPin(step, cluster, revision) &&
      !isBeingChecked(step, cluster, check, revision);
    isAwaited ||= isNew && !isWell;
    lastHealthy[cluster.uid] = isWell ? [revision, ...known].slice(0, HEALTHY_KEPT) : known;
  }
  return { lastHealthy, isAwaited };
}

/** Whether a Revision has a check that has yet to complete in a cluster. */
function isBeingChecked(
  { index, source, previous, gates }: RolloutStep,
  { uid }: ClusterInfo,
  check: ObjectKey | undefined,
  revision: number,
): boolean {
  if (check === undefined || hasPassed(gates, revision, { name: previous?.seats[uid]?.wave ?? '' })) return false;
  return ![...index.ledgers.entries(source.id).values()].some(
    ({ run }) => run?.revision === revision && run.completed.includes(uid),
  );
}

/** Nothing, if no cluster that failed has a Revision to return to, or if all that they lack is a right. */
function failureOf(
  step: RolloutStep,
  { wave, progress: { revision = 0 } }: WaveStep,
  failed: readonly Standing[],
): Failure | undefined {
  const { spec, previous, gates } = step;
  const broken = failed.filter(({ isForbidden }) => !isForbidden);
  if (spec.onFailure !== 'Undo' || broken.length === 0) return undefined;
  const wasHealthy = (number: number): boolean =>
    broken.some(({ cluster }) => previous?.lastHealthy?.[cluster.uid]?.includes(number));
  const to =
    newest(step, (number) => number < revision && wasHealthy(number)) ??
    newest(step, (number) => number < revision && hasPassed(gates, number, wave));
  return to === undefined ? undefined : { revision, wave: wave.name, cause: describeStandings(broken), to };
}

/** How far the latest Revision has got, in the waves that have clusters. */
function summaryOf({ index, source, rollback }: RolloutStep, steps: readonly WaveStep[]): Rollout | undefined {
  if (rollback.rolledBackTo !== undefined) return undefined;
  const revision = index.histories.of(source.id).latest;
  const filled = steps.filter(({ wave }) => wave.clusters.length > 0);
  const reached = filled.filter(({ progress }) => progress.revision === revision).length;
  return { revision, wave: reached || 1, waves: filled.length, done: reached > 0 && reached === filled.length };
}

/** Works through the waves, first to last, so that a Revision which passes one enters the next in the same step. */
export function rollOut(step: RolloutStep): RolledOut {
  const { spec, placement, previous, seats, gates, rollback } = step;
  const all = orderWaves(spec.waves, placement.chosen);
  const waves = placement.chosen.length > 0 ? wavesInForce(all, ({ clusters }) => clusters.length) : [];
  const stored = adoptRollout(step, all) ?? previous?.waves ?? [];
  const steps: WaveStep[] = [];
  const progresses: WaveProgress[] = [];
  const runs = new Map<ObjectKey, CheckRun>();
  let failure: Failure | undefined;
  let nextAt = Infinity;
  for (const wave of waves) {
    const before = [...steps];
    const last = before.at(-1);
    const earlier = last && {
      hasPassed: (revision: number) => hasPassed(gates, revision, last.wave),
      unwellOn: (revision: number) =>
        before.find(
          (other) =>
            other.progress.revision === revision &&
            other.isPassed &&
            other.progress.undone === undefined &&
            !other.isWell,
        )?.wave.name,
    };
    const start = takeBack(step, wave, stored.find(({ name }) => name === wave.name) ?? firstProgress(step, wave));
    const entry = admit(step, wave, start, earlier);
    seat(step, wave, entry.progress);
    const current = new WaveStep(step, wave, entry.progress);
    // The last wave has nothing to hold back, so it soaks only to be undone if it must.
    const soaks = wave !== waves.at(-1) || spec.onFailure === 'Undo';
    const { progress, failed, ...times } = current.advance(earlier, soaks ? (spec.soakSeconds ?? 0) : 0);
    steps.push(current);
    progresses.push({ ...progress, status: { ...progress.status, next: entry.next } });
    failure ??= failed && failureOf(step, current, failed);
    nextAt = Math.min(nextAt, entry.nextAt ?? Infinity, times.nextAt ?? Infinity);
  }
  for (const { check } of steps) if (check?.run.started.length) runs.set(check.key, check.run);
  for (const [number, passage] of Object.entries(gates.revisions))
    if (waves.length > 0 && waves.every(({ name }) => passage.entered.includes(name)))
      gates.revisions[number] = { ...passage, all: true };
  const { lastHealthy, isAwaited } = noteHealthy(step);
  return {
    pinned: { ...rollback, seats, gates, waves: progresses, rollout: summaryOf(step, steps), lastHealthy },
    failure,
    runs,
    nextAt: nextAt === Infinity ? undefined : nextAt,
    awaitsReports: isAwaited || steps.some(({ isJudged }) => isJudged),
  };
}
