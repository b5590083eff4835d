// Which Revision a wave is at: the one that it starts with, the one that an undo returns it to, and the next to enter.
import type { WaveStatus } from '@umbra/api';
import { timestamp } from '@umbra/kube';
import { closedUntil, type FilledWave } from '@umbra/placement';
import type { Promotion } from '../index/source.js';
import { hasEntered, hasPassed, notePassage } from '../revisions/gates.js';
import type { WaveProgress } from '../schema.js';
import { IDLE, isRejected, newest, type RolloutStep } from './rollout-step.js';

/** A wave that is new takes the Revision that its clusters run, or else the last that went everywhere. */
export function firstProgress(step: RolloutStep, wave: FilledWave): WaveProgress {
  const { source, seats, gates, now } = step;
  const pins = wave.clusters.flatMap(({ uid }) => seats[uid]?.revision || []);
  const revision = pins.length > 0 ? Math.min(...pins) : newest(step, (number) => hasEntered(gates, number, wave));
  if (revision !== undefined && !isRejected(step, revision))
    notePassage(gates, revision, wave.name, hasPassed(gates, revision, { ...wave, approval: undefined }));
  return { name: wave.name, revision, since: now, promotedAt: source.promotions?.at(-1)?.at, status: IDLE };
}

/** Takes a wave, and each of its clusters, back from a Revision that has been rejected. */
export function takeBack(step: RolloutStep, wave: FilledWave, progress: WaveProgress): WaveProgress {
  const { previous, seats, gates, rollback, now } = step;
  const isFit = rollback.automaticUndo ? hasPassed : hasEntered;
  const before = (revision: number): number | undefined =>
    newest(step, (number) => number < revision && isFit(gates, number, wave));
  for (const { uid } of wave.clusters) {
    const binding = seats[uid];
    const { revision = 0, undoneFrom = revision } = binding ?? {};
    if (!binding || !isRejected(step, revision)) continue;
    const healthy = (rollback.automaticUndo && previous?.lastHealthy?.[uid]) || [];
    const target = newest(step, (number) => number < revision && healthy.includes(number)) ?? before(revision);
    if (target !== undefined) Object.assign(binding, { revision: target, undoneFrom });
  }
  const { name, revision = 0, promotedAt, status } = progress;
  return isRejected(step, revision)
    ? { name, revision: before(revision), since: now, undone: revision, promotedAt, status }
    : progress;
}

export type Entry = {
  progress: WaveProgress;
  /** The Revision that waits to enter. */
  next?: WaveStatus['next'];
  nextAt?: number;
};

/** What a wave needs to know of those before it. */
export type Earlier = {
  hasPassed(revision: number): boolean;
  /** The first of them that is at a Revision, and is no longer healthy on it. */
  unwellOn(revision: number): string | undefined;
};

/** Lets in the Revision that was promoted into a wave or, if the wave needs no approval, the latest. */
export function admit(
  step: RolloutStep,
  wave: FilledWave,
  progress: WaveProgress,
  earlier: Earlier | undefined,
): Entry {
  const { index, source, gates, rollback, now } = step;
  const { name, revision: current = 0 } = progress;
  const history = index.histories.of(source.id);
  const isCandidate = (number: number): boolean => number > current && (earlier?.hasPassed(number) ?? true);
  const enter = (revision: number, promotion?: Promotion): Entry => {
    const opensAt = promotion?.force ? undefined : closedUntil(wave.windows, now);
    if (opensAt !== undefined) {
      const until = timestamp(opensAt);
      const message = `Revision ${revision} waits for a window of wave ${name}, which opens at ${until}.`;
      return { progress, next: { revision, reason: 'WaitingForWindow', message, until }, nextAt: opensAt };
    }
    notePassage(gates, revision, name, false);
    const promotedAt = promotion?.at ?? progress.promotedAt;
    return { progress: { name, revision, since: now, promotedAt, forced: promotion?.force, status: IDLE } };
  };

  const promotion = source.promotions?.findLast(({ wave: into }) => into === name);
  if (promotion && promotion.at > (progress.promotedAt ?? 0)) {
    const { revision, force, at } = promotion;
    if (history.header(revision) && !isRejected(step, revision) && (force ? revision >= current : revision > current))
      return enter(revision, promotion);
    return admit(step, wave, { ...progress, promotedAt: at }, earlier);
  }
  if (wave.approval === 'Manual') {
    const revision = newest(step, isCandidate);
    if (revision === undefined) return { progress };
    const { name: subscription, namespace } = source.subscription.metadata;
    const command = `kubectl umbra promote ${subscription} -n ${namespace} --wave ${name} --revision ${revision}`;
    const message = `Revision ${revision} waits for approval: \`${command}\`.`;
    return { progress, next: { revision, reason: 'WaitingForApproval', message } };
  }
  const { latest } = history;
  if (rollback.rolledBackTo !== undefined || isRejected(step, latest) || !isCandidate(latest)) return { progress };
  // A change that is yet to be recorded is about to take this Revision's place.
  if (earlier && (index.unrecorded(source).size > 0 || earlier.unwellOn(latest) !== undefined)) return { progress };
  return enter(latest);
}
