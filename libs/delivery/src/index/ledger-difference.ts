import { jsonEqual, type Json } from '@umbra/kube';
import type { Ledger } from '../schema.js';

/** The parts of a ledger that the orders of all its clusters rest on. */
const sharedParts = (ledger: Ledger | undefined): Json =>
  [
    ledger?.basis,
    ledger?.gates,
    ledger?.undoneAt,
    ledger?.rolledBackTo,
    ledger?.rejected,
    ledger?.automaticUndo,
    ledger?.rollout?.revision,
  ].map((part) => part ?? null);

/** What a cluster is told of its wave while it waits. */
function outlookOf(ledger: Ledger | undefined, wave: string): string {
  const { revision, status } = ledger?.waves?.find(({ name }) => name === wave) ?? {};
  return `${revision} ${status?.next?.revision} ${status?.next?.reason}`;
}

/** The UIDs of the clusters whose orders or status a change of a ledger can affect. */
export function clustersConcerned(before: Ledger | undefined, after: Ledger | undefined): string[] {
  const everywhere = !jsonEqual(sharedParts(before), sharedParts(after));
  const waves = new Set<string | undefined>(
    after?.waves?.flatMap(({ name }) => (outlookOf(before, name) === outlookOf(after, name) ? [] : name)),
  );
  const gone = Object.keys(before?.seats ?? {}).filter((uid) => !after?.seats[uid]);
  const changed = Object.keys(after?.seats ?? {}).filter((uid) => {
    const binding = after?.seats[uid];
    return everywhere || waves.has(binding?.wave) || !jsonEqual(before?.seats[uid], binding);
  });
  return [...gone, ...changed];
}
