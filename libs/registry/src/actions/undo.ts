import type { ActionResult, UndoOptions } from '@umbra/api';
import { changeTime, type Action, type Call } from '@umbra/apiserver';
import { describeSource, nextUndo } from '@umbra/delivery';
import { withdrawingDenial } from '../kinds/subscription-rights.js';
import { awaitCut, checkOptions, isRevisionNumber, perform, refusal, sourceIn, type ActionOptions } from './perform.js';

/** Returns a Subscription's clusters to an earlier Revision. */
export async function undo(options: ActionOptions, action: Action, call: Call): Promise<ActionResult> {
  checkOptions(action, {
    toRevision: ['a whole number from 1', isRevisionNumber],
  });
  const toRevision = (action.options as UndoOptions).toRevision ?? undefined;
  const { user } = call;
  await awaitCut(options, action, call);
  return perform(options, action, call, (record, state) => {
    const source = sourceIn(state, record, call);
    // It also stops the rejected changes from reaching the clusters that do not have them yet.
    const denial = withdrawingDenial(state, user, source);
    if (denial) throw refusal(call, 403, denial);
    const at = Math.max(changeTime(), (source.undo?.at ?? 0) + 1);
    const next = nextUndo(state, source, { at, by: user.name, toRevision });
    if ('refusal' in next) throw refusal(call, 409, next.refusal);
    return {
      record: { ...record, notes: { ...record.notes, undo: next } },
      revision: next.to,
      fromPins: true,
      conclude: () => ({ message: `${describeSource(source)} is rolled back to Revision ${next.to}`, isNeeded: true }),
    };
  });
}
