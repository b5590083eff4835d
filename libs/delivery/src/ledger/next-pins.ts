import type { ObjectKey } from '@umbra/api';
import { wasSent } from '../revisions/gates.js';
import { rollOut } from '../rollout/roll-out.js';
import type { CheckRun, Gates, Ledger } from '../schema.js';
import { nextRollback, type Rollback } from './next-rollback.js';
import type { Step } from './step.js';

type Seats = Ledger['seats'];

export type Pinned = Rollback & Pick<Ledger, 'seats' | 'rollout' | 'waves' | 'gates' | 'lastHealthy'>;

/** What a step knows beside the ledger: the runs of checks that are wanted, and what the next step waits for. */
export type Outlook = { runs?: Map<ObjectKey, CheckRun>; nextAt?: number; awaitsReports?: boolean };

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

/** The bindings, each with the pin that it has as this step begins. */
function seatsBefore(step: Step, bindings: Seats, gates: Gates | undefined): Seats {
  const seats: Seats = {};
  for (const [uid, binding] of Object.entries(bindings)) {
    const { revision, undoneFrom, wave } =
      binding.state === 'leaving' ? binding : (step.previous?.seats[uid] ?? binding);
    seats[uid] = binding.state
      ? { ...binding, revision, undoneFrom, wave }
      : { ...binding, revision: pinBefore(step, uid, gates), undoneFrom };
  }
  return seats;
}

/** With no rollout, an undo takes every cluster back at once. */
function rollBack(step: Step, bindings: Seats, { rolledBackTo = 0, rejected }: Rollback): Seats {
  const seats = seatsBefore(step, bindings, undefined);
  const { numbers } = step.index.histories.of(step.source.id);
  const target = numbers.find((number) => number <= rolledBackTo && !rejected?.includes(number));
  for (const binding of Object.values(seats)) {
    const { state, revision, undoneFrom = revision } = binding;
    if (state) continue;
    if (revision === undefined) binding.revision = target ?? 0;
    else if (revision > rolledBackTo && target !== undefined) Object.assign(binding, { revision: target, undoneFrom });
  }
  return seats;
}

/** Forgets the Revisions that are no longer kept. One that is rejected must pass every wave again, if it is ever sent. */
function gatesBefore({ index, source, previous }: Step, { rejected }: Rollback): Gates {
  const history = index.histories.of(source.id);
  const isEarlier = (number: number): boolean => (history.header(number)?.changedAt ?? 0) <= source.changedAt;
  const gates = previous?.gates ?? { after: history.numbers.find(isEarlier) ?? 0, revisions: {} };
  const revisions: Gates['revisions'] = {};
  for (const number of history.numbers) {
    const passage =
      rejected?.includes(number) && wasSent(gates, number) ? { entered: [], passed: [] } : gates.revisions[number];
    if (passage) revisions[number] = passage;
  }
  return { after: gates.after, revisions };
}

/** Says which Revision each chosen cluster is at, if they are not all to follow the head. */
export function nextPins(step: Step, bindings: Seats): { pinned: Pinned } & Outlook {
  const { index, source, previous } = step;
  const spec = source.subscription.spec.rollout;
  const rollback = nextRollback(step);
  if (source.deleting || (!spec && rollback.rolledBackTo === undefined))
    return { pinned: { ...rollback, seats: bindings } };
  if (!spec) return { pinned: { ...rollback, seats: rollBack(step, bindings, rollback) } };
  // Until what runs under a rollout of store format 1 has been recorded, every cluster is left as it is.
  if (previous?.rollout?.digest !== undefined && index.unrecorded(source).size > 0)
    return { pinned: { ...rollback, seats: bindings, rollout: previous.rollout } };
  const rollOutAfter = (undone: Rollback): ReturnType<typeof rollOut> => {
    const gates = gatesBefore(step, undone);
    return rollOut({ ...step, spec, rollback: undone, gates, seats: seatsBefore(step, bindings, gates) });
  };
  const first = rollOutAfter(rollback);
  return first.failure ? rollOutAfter(nextRollback(step, first.failure)) : first;
}
