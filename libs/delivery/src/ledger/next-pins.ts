import { orderWaves } from '@umbra/placement';
import { hasReached } from '../revisions/gates.js';
import { undoInForce } from '../revisions/undo.js';
import type { ClusterBinding, Gates, Ledger } from '../schema.js';
import { adoptRollout } from './format-1-rollout.js';
import { nextGates, nextRollout } from './next-rollout.js';
import type { Step } from './step.js';

type Seats = Ledger['seats'];
type Rollback = Pick<Ledger, 'undoneAt' | 'rolledBackTo' | 'rejected'>;
type Pinned = Rollback & Pick<Ledger, 'seats' | 'rollout' | 'gates'> & { nextAt?: number };

/** An undo holds until a Revision is cut that may be sent. After that it has no more effect. */
function nextRollback(step: Step): Rollback {
  const { index, source, previous } = step;
  const { id, undo } = source;
  if (!undo) return {};
  const history = index.histories.of(id);
  const held = previous?.undoneAt !== undo.at || previous.rolledBackTo !== undefined;
  const rolledBackTo = undoInForce(step, source)?.to;
  const rejected = history.numbers.filter((number) => {
    if (held && number >= undo.to) return number > undo.to && (rolledBackTo !== undefined || number < history.latest);
    return previous?.rejected?.includes(number);
  });
  return { undoneAt: undo.at, rolledBackTo, rejected: rejected.length > 0 ? rejected.reverse() : undefined };
}

/** The Revision that a cluster runs as this step begins, 0 if that is not known, or nothing if it has just been chosen. */
function pinBefore({ index, source, previous }: Step, uid: string, gates: Gates | undefined): number | undefined {
  const binding = previous?.seats[uid];
  if (!binding || binding.state === 'leaving') return undefined;
  if (binding.revision !== undefined || (gates && previous.gates)) return binding.revision;
  // It has followed the head so far, unless its ledger is from before there were Revisions.
  const { latest } = index.histories.of(source.id);
  if (!gates) return latest;
  return !previous.rollout && gates.after === latest && index.unrecorded(source).size === 0 ? latest : 0;
}

/** Says which Revision each chosen cluster is at, if they are not all to follow the head. */
export function nextPins(step: Step, bindings: Seats): Pinned {
  const { index, source, placement, previous } = step;
  const spec = source.subscription.spec.rollout;
  const rollback = nextRollback(step);
  const { rolledBackTo, rejected } = rollback;
  if (source.deleting || (!spec && rolledBackTo === undefined)) return { ...rollback, seats: bindings };

  const stored = previous?.rollout;
  const isFormat1 = spec !== undefined && stored?.digest !== undefined;
  // Until what is running has been recorded, every cluster is left as it is.
  if (isFormat1 && index.unrecorded(source).size > 0) return { ...rollback, seats: bindings, rollout: stored };
  const adopted = isFormat1 ? adoptRollout(index, source, stored) : undefined;

  const { numbers, latest } = index.histories.of(source.id);
  const waves = spec
    ? orderWaves(spec.waves, placement.chosen)
        .map(({ clusters }) => clusters)
        .filter((some) => some.length > 0)
    : [placement.chosen];
  const isRolling = spec && rolledBackTo === undefined;
  const { rollout, nextAt } = isRolling
    ? nextRollout(step, waves, adopted?.rollout ?? stored)
    : { rollout: undefined, nextAt: undefined };
  const gates = spec && nextGates(step, rollout);
  // One edit can both choose a cluster and change what is sent, and the cluster is not to get what came before it.
  const isCutDue = isRolling && latest === (stored?.revision ?? latest) && index.unrecorded(source).size > 0;
  const seats: Seats = {};
  for (const [uid, binding] of Object.entries(bindings)) {
    const { revision, undoneFrom } = binding.state === 'leaving' ? binding : (previous?.seats[uid] ?? binding);
    seats[uid] = { ...binding, revision, undoneFrom };
  }
  waves.forEach((clusters, at) => {
    const isOpen = rollout !== undefined && (rollout.done || at < rollout.wave);
    const own = numbers.find(
      (number) =>
        number <= (rolledBackTo ?? latest) && !rejected?.includes(number) && hasReached(gates, number, at + 1),
    );
    for (const { uid } of clusters) {
      const binding = seats[uid] as ClusterBinding;
      const before = pinBefore(step, uid, gates);
      if (before === undefined && isCutDue) binding.revision = undefined;
      else if (isOpen || adopted?.released.includes(uid))
        Object.assign(binding, { revision: latest, undoneFrom: undefined });
      else if (before === undefined) binding.revision = own ?? 0;
      else if (rolledBackTo === undefined || before <= rolledBackTo || own === undefined) binding.revision = before;
      else Object.assign(binding, { revision: own, undoneFrom: binding.undoneFrom ?? before });
    }
  });
  return { ...rollback, seats, rollout, gates, nextAt };
}
