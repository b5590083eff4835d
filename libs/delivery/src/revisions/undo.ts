import { listSome, type UndoOptions } from '@umbra/api';
import type { Source } from '../index/source.js';
import type { Undo } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { wasSent } from './gates.js';
import { isLatestRejected, rejectedParts } from './rejection.js';

/** Whether `promote --force` has ended an automatic undo. */
export const isOverruled = ({ promotions = [] }: Source, { at }: Undo): boolean =>
  promotions.some(({ overrules }) => overrules === at);

/** The last undo, a person's or the hub's, if it still holds or has yet to be placed. */
export function undoInForce(state: DeliveryState, source: Source): Undo | undefined {
  const ledger = state.index.ledgers.get(source.id);
  const isPlaced = ledger?.undoneAt === source.undo?.at;
  if (isPlaced && ledger?.rolledBackTo === undefined) return undefined;
  const undo = (isPlaced && ledger?.automaticUndo) || source.undo;
  return undo && !isOverruled(source, undo) && isLatestRejected(state, source, undo) ? undo : undefined;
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
  const differs = (base: number): boolean => rejectedParts(history, { base, revision: current }).length > 0;
  const to =
    toRevision ??
    numbers.find(
      (number) => number < current && wasSent(gates, number) && !rejected?.includes(number) && differs(number),
    );
  if (to === undefined) return { refusal: 'it has no earlier Revision to return to' };
  if (!numbers.includes(to)) return { refusal: `it has no Revision ${to}; it keeps ${listSome(numbers.map(String))}` };
  if (to >= current)
    return { refusal: `it is at Revision ${current}, and an undo only goes back; \`promote --force\` goes forward` };
  if (!wasSent(gates, to)) return { refusal: `Revision ${to} never entered a wave` };
  return { at, by, to, latest, rejections: [...(earlier?.rejections ?? []), { base: to, revision: current }] };
}
