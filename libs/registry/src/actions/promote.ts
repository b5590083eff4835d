import type { HubState } from '@umbra/access';
import type { ActionResult, PromoteOptions } from '@umbra/api';
import { changeTime, type Action, type Call, type ObjectRecord } from '@umbra/apiserver';
import {
  activeClusters,
  describeSource,
  revisionToPromote,
  undoInForce,
  type Promotion,
  type Shift,
  type Source,
} from '@umbra/delivery';
import { withdrawingDenial } from '../kinds/subscription-rights.js';
import {
  awaitCut,
  checkOptions,
  isRevisionNumber,
  perform,
  refusal,
  sourceIn,
  type ActionOptions,
  type Proposal,
} from './perform.js';

/** The newest promotion covers all that is current. Older ones matter where their promoters have other rights. */
const MAX_PROMOTIONS = 20;

type Request = { record: ObjectRecord; state: HubState; source: Source; call: Call };

const vouches = (shifts: readonly Shift[]): boolean =>
  shifts.some(({ was, will }) => was?.wait?.reason === 'Forbidden' && will?.wait?.reason !== 'Forbidden');

/** The Subscription's record with one more promotion. With `force`, that ends the undo which has rejected its Revision. */
function withPromotion(
  { record, state, source, call }: Request,
  fields: Pick<Promotion, 'revision' | 'wave' | 'force'>,
): ObjectRecord {
  const { name, groups } = call.user;
  const { rejected, automaticUndo } = state.index.ledgers.get(source.id) ?? {};
  const inForce = undoInForce(state, source);
  const isOverruling =
    fields.force && (rejected?.includes(fields.revision) || (inForce && fields.revision > inForce.to));
  const denial = isOverruling && withdrawingDenial(state, call.user, source);
  if (denial) throw refusal(call, 403, denial);
  const at = Math.max(changeTime(), (source.promotions?.at(-1)?.at ?? 0) + 0.001);
  const promotion: Promotion = {
    at,
    by: { name, groups },
    ...fields,
    overrules: isOverruling ? automaticUndo?.at : undefined,
  };
  const undo = isOverruling && source.undo ? { ...source.undo, rejections: [] } : source.undo;
  const promotions = [...(source.promotions ?? []), promotion].slice(-MAX_PROMOTIONS);
  return { ...record, notes: { ...record.notes, promotions, undo } };
}

/**
 * Vouches for what a Subscription's authors could not send and, by force, sends what an undo has rejected. A caller who
 * has reviewed one Revision gives its number, and so never vouches for an edit that came after.
 */
function everywhere(request: Request, { force, revision: reviewed }: PromoteOptions): Proposal {
  const { state, source, call } = request;
  const name = describeSource(source);
  const undone = undoInForce(state, source);
  const isForced = force === true && undone !== undefined;
  const revision = (isForced ? undefined : undone?.to) ?? state.index.histories.of(source.id).latest;
  if (reviewed !== undefined && reviewed !== revision)
    throw refusal(call, 409, `it is now at Revision ${revision}, not ${reviewed}, so nothing was sent`);
  return {
    record: withPromotion(request, { revision, force: isForced || undefined }),
    revision: revision || undefined,
    conclude: (shifts) => {
      if (isForced || vouches(shifts))
        return { message: `Revision ${revision} of ${name} is promoted`, isNeeded: true };
      if (undone)
        throw refusal(call, 409, `it is rolled back to Revision ${undone.to}; --force sends the rejected one`);
      const wave = state.index.ledgers
        .get(source.id)
        ?.waves?.find(({ status }) => status.next?.reason === 'WaitingForApproval');
      if (wave) throw refusal(call, 409, `wave ${wave.name} waits for approval; --wave ${wave.name} gives it`);
      return { message: `nothing of ${name} waits for a right that ${call.user.name} has`, isNeeded: false };
    },
  };
}

/** To approve a wave takes the rights to send there, even where all that it would send is held for want of them. */
function approvalDenial(
  { state: { index, rights }, source, call }: Request,
  wave: string,
  revision: number,
): string | undefined {
  const all = activeClusters(index, source.id);
  const own = all.filter(({ uid }) => index.ledgers.get(source.id)?.seats[uid]?.wave === wave);
  // A wave with no cluster is there only to hold back the others.
  for (const cluster of own.length > 0 ? own : all)
    for (const key of index.histories.of(source.id).templatesAt(revision).keys()) {
      const denial =
        !rights.denial(source.owner, 'write', key, cluster) && rights.denial(call.user, 'write', key, cluster);
      if (denial) return denial;
    }
  return undefined;
}

/** Lets a Revision into a wave, and vouches for it there. */
function intoWave(request: Request, options: PromoteOptions & { wave: string }): Proposal {
  const { state, source, call } = request;
  const { wave, force } = options;
  const found = revisionToPromote(state, source, options);
  if ('refusal' in found) throw refusal(call, 409, found.refusal);
  const { revision } = found;
  const denial = approvalDenial(request, wave, revision);
  if (denial) throw refusal(call, 403, denial);
  return {
    record: withPromotion(request, { revision, wave, force }),
    revision,
    fromPins: true,
    promoted: { sourceId: source.id, wave, revision },
    conclude: (shifts) => {
      const isNeeded = found.isNeeded || vouches(shifts);
      const outcome = isNeeded
        ? `is promoted to wave ${wave}${force ? ', by force' : ''}`
        : `is already in wave ${wave}`;
      return { message: `Revision ${revision} of ${describeSource(source)} ${outcome}`, isNeeded };
    },
  };
}

export async function promote(options: ActionOptions, action: Action, call: Call): Promise<ActionResult> {
  checkOptions(action, {
    force: ['true or false', (value) => typeof value === 'boolean'],
    wave: ["a wave's name", (value) => typeof value === 'string'],
    revision: ['a whole number from 1', isRevisionNumber],
  });
  const given = action.options as PromoteOptions;
  const [wave, revision, force] = [given.wave ?? undefined, given.revision ?? undefined, given.force || undefined];
  await awaitCut(options, action, call);
  return perform(options, action, call, (record, state) => {
    const request = { record, state, source: sourceIn(state, record, call), call };
    return wave === undefined ? everywhere(request, { revision, force }) : intoWave(request, { wave, revision, force });
  });
}
