import type { RolloutSpec } from '@umbra/api';
import type { NamedWave } from '@umbra/placement';
import type { Rollback } from '../ledger/next-rollback.js';
import type { Step } from '../ledger/step.js';
import type { AutomaticUndo, Gates, Ledger, WaveProgress } from '../schema.js';

/** One step of a rollout. The waves change its `seats` and `gates` as they are worked through, first to last. */
export type RolloutStep = Step & { spec: RolloutSpec; rollback: Rollback; seats: Ledger['seats']; gates: Gates };

/** A Revision has failed in a wave whose clusters can return to the Revision `to`. */
export type Failure = Pick<AutomaticUndo, 'revision' | 'wave' | 'cause' | 'to'>;

export const IDLE: WaveProgress['status'] = {
  state: 'Idle',
  message: 'No Revision has entered it.',
  clusters: 0,
  healthy: 0,
};

export const isRejected = ({ rollback }: RolloutStep, revision: number | undefined): boolean =>
  rollback.rejected?.includes(revision ?? 0) === true;

/** The newest kept Revision that is not rejected, and passes a test. */
export function newest(step: RolloutStep, test: (revision: number) => boolean): number | undefined {
  return step.index.histories.of(step.source.id).numbers.find((number) => !isRejected(step, number) && test(number));
}

/**
 * The waves that a Revision must pass. An empty one is left out, unless it needs approval, or has a check that guards
 * the clusters of a later one.
 */
export function wavesInForce<W extends NamedWave>(waves: readonly W[], size: (wave: W) => number): W[] {
  const last = waves.findLastIndex((wave) => size(wave) > 0);
  return waves.filter((wave, at) => size(wave) > 0 || wave.approval === 'Manual' || (wave.check && at < last));
}
