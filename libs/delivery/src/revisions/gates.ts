import type { NamedWave } from '@umbra/placement';
import type { Gates, Passage } from '../schema.js';

const EVERYWHERE: Passage = { entered: [], passed: [], all: true };

/** With no rollout, every Revision has gone everywhere. Nothing, for one that has entered no wave. */
function passageOf(gates: Gates | undefined, revision: number): Passage | undefined {
  return gates?.revisions[revision] ?? (gates && revision > gates.after ? undefined : EVERYWHERE);
}

export const wasSent = (gates: Gates | undefined, revision: number): boolean =>
  passageOf(gates, revision) !== undefined;

export const wentEverywhere = (gates: Gates | undefined, revision: number): boolean =>
  passageOf(gates, revision)?.all === true;

/** A Revision that went everywhere counts as having entered the waves that were added since, unless they need approval. */
export function hasEntered(gates: Gates | undefined, revision: number, { name, approval }: NamedWave): boolean {
  const passage = passageOf(gates, revision);
  return passage !== undefined && (passage.entered.includes(name) || (passage.all === true && approval !== 'Manual'));
}

export function hasPassed(gates: Gates | undefined, revision: number, wave: NamedWave): boolean {
  const passage = passageOf(gates, revision);
  return passage?.entered.includes(wave.name) ? passage.passed.includes(wave.name) : hasEntered(gates, revision, wave);
}

/** Notes whether a Revision has passed a wave. Either way it has entered it. */
export function notePassage(gates: Gates, revision: number, name: string, isPassed: boolean): void {
  const { entered = [], passed = [], all } = passageOf(gates, revision) ?? {};
  const others = passed.filter((other) => other !== name);
  gates.revisions[revision] = {
    entered: [...new Set([...entered, name])],
    passed: isPassed ? [...others, name] : others,
    all,
  };
}
