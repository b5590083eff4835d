import type { HubState } from '@umbra/access';
import type { ActionResult } from '@umbra/api';
import type { Action, Call, ObjectRecord } from '@umbra/apiserver';
import { planOf, shiftDenial, shiftsOf, type Shift, type ShiftOptions, type Source } from '@umbra/delivery';
import { badRequest, conflict, forbidden, notFound, unavailable, type Json, type StatusError } from '@umbra/kube';
import { inSlices, sleep } from '@umbra/runtime';
import type { RegistryOptions } from '../strategies.js';

export type ActionOptions = Pick<RegistryOptions, 'cache' | 'state'>;

/** What an action would make of a record. */
export type Proposal = ShiftOptions & {
  record: ObjectRecord;
  revision?: number;
  /** Says what is done, given what would change in clusters. With `isNeeded` false, nothing is stored. */
  conclude(shifts: Shift[]): { message: string; isNeeded: boolean };
};

/** A Revision is cut within 15 s of its first change. */
const CUT_WAIT_MS = 20_000;
const POLL_MS = 100;

export function refusal({ kind, info }: Call, code: 403 | 409, why: string): StatusError {
  const subject = `${kind.plural}${kind.group && '.'}${kind.group} ${JSON.stringify(info.name)}`;
  return (code === 403 ? forbidden : conflict)(`cannot ${info.subresource} ${subject}: ${why}`);
}

/** Refuses a body with a field that the action does not have, or that fails its test. */
export function checkOptions(
  { options }: Action,
  fields: Record<string, [what: string, test: (value: Json) => boolean]>,
): void {
  for (const [name, value] of Object.entries(options)) {
    const [what, test] = (Object.hasOwn(fields, name) && fields[name]) || [];
    if (!test) throw badRequest(`unknown field ${JSON.stringify(name)}`);
    if (value !== undefined && value !== null && !test(value)) throw badRequest(`${name} must be ${what}`);
  }
}

export const isRevisionNumber = (value: Json): boolean => Number.isSafeInteger(value) && Number(value) > 0;

/** The source of a Subscription's record. */
export function sourceIn({ index }: HubState, { object }: ObjectRecord, call: Call): Source {
  const source = index.source(object.metadata.uid ?? '');
  if (!source || source.deleting) throw refusal(call, 409, 'it is being deleted');
  return source;
}

/** Waits until what a Subscription sent before this call is in a Revision. */
export async function awaitCut({ cache, state }: ActionOptions, { key }: Action, call: Call): Promise<void> {
  const record = cache.get<ObjectRecord>(key)?.value;
  if (!record) return;
  const { index } = state();
  const source = (): Source => sourceIn(state(), record, call);
  const { latest } = index.histories.of(source().id);
  const deadline = performance.now() + CUT_WAIT_MS;
  while (index.unrecorded(source()).size > 0 && index.histories.of(source().id).latest === latest) {
    if (performance.now() > deadline)
      throw unavailable('the latest change has yet to be recorded: no replica is leading');
    await sleep(POLL_MS);
  }
}

/** Stores a proposal, if the caller could make every change in clusters that follows from it. */
export async function perform(
  { cache, state }: ActionOptions,
  { key, dryRun }: Action,
  call: Call,
  propose: (record: ObjectRecord, state: HubState) => Proposal,
): Promise<ActionResult> {
  const { kind, info, user } = call;
  let result: ActionResult | undefined;
  await cache.update<ObjectRecord>(key, async (current) => {
    if (!current) throw notFound(kind, info.name);
    const live = state();
    const proposal = propose(current.value, live);
    // This counts as an author's write, so that the index takes it in.
    const record = { ...proposal.record, authoredAt: undefined };
    const shifts = await inSlices(shiftsOf(live, [{ key, record }], proposal));
    const denial = await inSlices(shiftDenial(state(), shifts, user));
    if (denial) throw refusal(call, 403, denial);
    const { message, isNeeded } = proposal.conclude(shifts);
    result = { ...(await inSlices(planOf(state(), shifts, user))), message, revision: proposal.revision };
    call.audit?.(message);
    return isNeeded && !dryRun ? record : undefined;
  });
  return result as ActionResult;
}
