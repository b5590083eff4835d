import type { Gates } from '../schema.js';

/** Whether a Revision has been let into a wave, counted from 1. With no rollout, every Revision has. */
export function hasReached(gates: Gates | undefined, revision: number, wave: number): boolean {
  const reached = gates && revision > gates.after ? (gates.reached[revision] ?? 0) : 'all';
  return reached === 'all' || reached >= wave;
}
