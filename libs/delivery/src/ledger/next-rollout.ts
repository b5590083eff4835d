import type { ClusterInfo } from '@umbra/placement';
import type { Gates, Rollout } from '../schema.js';
import { isReadyIn, type Step } from './step.js';

/** Moves the latest Revision through the waves. A newer Revision starts again at the first. */
export function nextRollout(
  step: Step,
  waves: readonly ClusterInfo[][],
  current: Rollout | undefined,
): { rollout: Rollout; nextAt?: number } {
  const { index, source, now } = step;
  const revision = index.histories.of(source.id).latest;
  const upTo = (wave: number): Rollout => ({
    revision,
    wave: Math.min(wave, waves.length) || 1,
    waves: waves.length,
    done: waves.length > 0 && wave >= waves.length,
  });
  if (current?.revision !== revision) return { rollout: upTo(1) };
  if (current.done) return { rollout: current };
  const rollout = upTo(current.wave);
  // A change that is yet to be recorded is about to take this Revision's place.
  const isSuperseded = index.unrecorded(source).size > 0;
  if (rollout.done || isSuperseded || !isReadyIn(step, waves.slice(0, current.wave).flat())) return { rollout };
  const healthySince = current.healthySince ?? now;
  const nextAt = healthySince + (source.subscription.spec.rollout?.soakSeconds ?? 0) * 1000;
  return now >= nextAt ? { rollout: upTo(current.wave + 1) } : { rollout: { ...rollout, healthySince }, nextAt };
}

/** Notes how far a rollout has got, and forgets the Revisions that are no longer kept. */
export function nextGates({ index, source, previous }: Step, rollout: Rollout | undefined): Gates {
  const history = index.histories.of(source.id);
  const isEarlier = (number: number): boolean => (history.header(number)?.changedAt ?? 0) <= source.changedAt;
  const { after, reached } = previous?.gates ?? { after: history.numbers.find(isEarlier) ?? 0, reached: {} };
  const kept = Object.entries(reached).filter(([number]) => history.header(Number(number)));
  const latest = rollout?.revision ? { [rollout.revision]: rollout.done ? ('all' as const) : rollout.wave } : {};
  return { after, reached: { ...Object.fromEntries(kept), ...latest } };
}
