import { listSome, type UndoOptions } from '@umbra/api';
import type { Source, Undo } from '../index/source.js';
import type { DeliveryState } from '../state.js';
import { hasReached } from './gates.js';
import { isLatestRejected, rejectedParts } from './rejection.js';

/** The last undo, if it still holds or has yet to be placed. */
export function undoInForce(state: DeliveryState, source: Source): Undo | undefined {
  const { id, undo } = source;
  const ledger = state.index.ledgers.get(id);
  const held = undo && (ledger?.undoneAt !== undo.at || ledger.rolledBackTo !== undefined);
  return held && isLatestRejected(state, source, undo) ? undo : undefined;
}

/** The undo that a user asks for, or why there can be none. By default it goes to the last other content that was sent. */
export function nextUndo(
  state: DeliveryState,
  source: Source,
  { at, by, toRevision }: Pick<Undo, 'at' | 'by'> & UndoOptions,
): Undo | { refusal: string } {
  const { index } = state;
  const history = index.histories.of(source.id);
  const { numbers, latest } = history;
  const { gates, rejected } = index.ledgers.get(source.id) ?? {};
  const earlier = undoInForce(state, source);
  const current = earlier?.to ?? latest;
  const wasSent = (number: number): boolean => hasReached(gates, number, 1);
  const differs = (base: number): boolean => rejectedParts(history, { base, revision: current }).length > 0;
  const to =
    toRevision ??
    numbers.find((number) => number < current && wasSent(number) && !rejected?.includes(number) && differs(number));
  if (to === undefined) return { refusal: 'it has no earlier Revision to return to' };
  if (!numbers.includes(to)) return { refusal: `it has no Revision ${to}; it keeps ${listSome(numbers.map(String))}` };
  if (to >= current)
    return { refusal: `it is at Revision ${current}, and an undo only goes back; \`promote --force\` goes forward` };
  if (!wasSent(to)) return { refusal: `Revision ${to} never entered a wave` };
  return { at, by, to, latest, rejections: [...(earlier?.rejections ?? []), { base: to, revision: current }] };
}
