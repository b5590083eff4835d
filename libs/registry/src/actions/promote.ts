import type { ActionResult } from '@umbra/api';
import { changeTime, type Action, type Call } from '@umbra/apiserver';
import { describeSource, undoInForce } from '@umbra/delivery';
import { withdrawingDenial } from '../kinds/subscription-rights.js';
import { awaitCut, checkOptions, perform, refusal, sourceIn, type ActionOptions } from './perform.js';

/** The newest promotion covers all that is current. Older ones matter where their promoters have other rights. */
const MAX_PROMOTIONS = 20;

/** Vouches for what a Subscription's authors could not send and, by force, sends what an undo has rejected. */
export async function promote(options: ActionOptions, action: Action, call: Call): Promise<ActionResult> {
  checkOptions(action, { force: ['true or false', (value) => typeof value === 'boolean'] });
  const { user } = call;
  await awaitCut(options, action, call);
  return perform(options, action, call, (record, state) => {
    const source = sourceIn(state, record, call);
    const name = describeSource(source);
    const undone = undoInForce(state, source);
    const forced = action.options.force === true ? undone : undefined;
    const denial = forced && withdrawingDenial(state, user, source);
    if (denial) throw refusal(call, 403, denial);
    const revision = (forced ? undefined : undone?.to) ?? state.index.histories.of(source.id).latest;
    const promotion = { at: changeTime(), by: { name: user.name, groups: user.groups }, revision };
    const promotions = [...(source.promotions ?? []), promotion].slice(-MAX_PROMOTIONS);
    return {
      record: {
        ...record,
        notes: { ...record.notes, promotions, undo: forced ? { ...forced, rejections: [] } : source.undo },
      },
      revision: revision || undefined,
      conclude: (shifts) => {
        if (
          forced ||
          shifts.some(({ was, will }) => was?.wait?.reason === 'Forbidden' && will?.wait?.reason !== 'Forbidden')
        )
          return { message: `Revision ${revision} of ${name} is promoted`, isNeeded: true };
        if (undone)
          throw refusal(call, 409, `it is rolled back to Revision ${undone.to}; --force sends the rejected one`);
        return { message: `nothing of ${name} waits for a right that ${user.name} has`, isNeeded: false };
      },
    };
  });
}
