import { listSome, type PromoteOptions } from '@umbra/api';
import { nameWaves } from '@umbra/placement';
import type { Source } from '../index/source.js';
import { hasPassed } from '../revisions/gates.js';
import type { DeliveryState } from '../state.js';

/** The Revision that a promotion into a wave lets in, or why there is none. By default it is the newest that may enter. */
export function revisionToPromote(
  state: DeliveryState,
  source: Source,
  { wave: name, revision, force }: PromoteOptions & { wave: string },
): { revision: number; isNeeded: boolean } | { refusal: string } {
  const { index } = state;
  const { waves = [], gates, rejected = [], automaticUndo } = index.ledgers.get(source.id) ?? {};
  const { numbers, latest } = index.histories.of(source.id);
  const spec = source.subscription.spec.rollout;
  if (!spec) return { refusal: 'it has no rollout, and so no waves' };
  const named = nameWaves(spec.waves);
  if (!named.some((wave) => wave.name === name))
    return {
      refusal: `it has no wave ${JSON.stringify(name)}; it has ${listSome(
        named.slice(0, -1).map((wave) => wave.name),
        50,
      )}`,
    };
  const at = waves.findIndex((wave) => wave.name === name);
  if (at < 0) return { refusal: `wave ${name} has no cluster` };
  const before = named.find((wave) => wave.name === waves[at - 1]?.name);
  const current = waves[at]?.revision ?? 0;
  const isFit = (number: number): boolean => !before || hasPassed(gates, number, before);
  const chosen = revision ?? (force ? latest : numbers.find((number) => isFit(number) && !rejected.includes(number)));
  if (!chosen) return { refusal: before ? `no Revision has passed wave ${before.name}` : 'it has no Revision to send' };
  if (!numbers.includes(chosen))
    return { refusal: `it has no Revision ${chosen}; it keeps ${listSome(numbers.map(String))}` };
  if (chosen < current)
    return { refusal: `wave ${name} is at Revision ${current}, and a promotion only goes forward; \`undo\` goes back` };
  if (rejected.includes(chosen)) {
    const canReturn = automaticUndo ? chosen >= automaticUndo.revision : chosen === latest;
    if (!canReturn) return { refusal: `Revision ${chosen} was rejected, and later ones have taken its place` };
    if (!force) return { refusal: `Revision ${chosen} was rejected by an undo; --force sends it` };
  }
  if (!force && chosen > current && !isFit(chosen))
    return { refusal: `Revision ${chosen} has not passed wave ${before?.name}; --force sends it all the same` };
  return { revision: chosen, isNeeded: force === true || chosen > current };
}
