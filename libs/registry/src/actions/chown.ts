import type { HubState } from '@umbra/access';
import { describeKey, keyOf, type ActionResult, type Override } from '@umbra/api';
import type { Action, Call, ObjectRecord } from '@umbra/apiserver';
import { targetClusters, type OverrideNotes } from '@umbra/delivery';
import { jsonEqual, type User } from '@umbra/kube';
import { refuseIfHidden } from '../kinds/override-mask.js';
import { overridingDenial, secretDenial } from '../kinds/override-rights.js';
import { sendingDenial, withdrawingDenial } from '../kinds/subscription-rights.js';
import { checkOptions, perform, refusal, sourceIn, type ActionOptions } from './perform.js';

/** Makes the caller the one on whose rights a record is sent. It is refused if that would hold anything that goes today. */
function chown(
  options: ActionOptions,
  action: Action,
  call: Call,
  takeOver: (record: ObjectRecord, user: User, state: HubState) => ObjectRecord,
): Promise<ActionResult> {
  checkOptions(action, {});
  const user = { name: call.user.name, groups: call.user.groups };
  return perform(options, action, call, (before, state) => {
    const record = takeOver(before, user, state);
    return {
      record,
      conclude: (shifts) => {
        const held = shifts.find(
          ({ was, will }) => will?.wait?.reason === 'Forbidden' && was?.wait?.reason !== 'Forbidden',
        );
        if (held?.will?.wait) throw refusal(call, 403, held.will.wait.message);
        const isNeeded = !jsonEqual(record, before);
        const message = `${describeKey(keyOf(record.object))} is ${isNeeded ? 'now' : 'already'} sent on the rights of ${user.name}`;
        return { message, isNeeded };
      },
    };
  });
}

function refuseIf(call: Call, denial: string | undefined): void {
  if (denial) throw refusal(call, 403, denial);
}

export function chownSubscription(options: ActionOptions, action: Action, call: Call): Promise<ActionResult> {
  return chown(options, action, call, (record, user, state) => {
    const source = sourceIn(state, record, call);
    refuseIf(
      call,
      withdrawingDenial(state, user, source) ?? sendingDenial(state, user, source.subscription, source.owner),
    );
    return { ...record, creator: user };
  });
}

/** The time of its last change stays, so that no ApplyLater override is set off. */
export function chownTemplate(options: ActionOptions, action: Action, call: Call): Promise<ActionResult> {
  return chown(options, action, call, (record, user, { index, rights }) => {
    refuseIf(call, rights.escalation(user, record.object).denial);
    for (const cluster of targetClusters(index, keyOf(record.object)))
      refuseIf(call, rights.clearance([user], record.object, cluster).denial);
    return { ...record, writer: user };
  });
}

export function chownOverride(options: ActionOptions, action: Action, call: Call): Promise<ActionResult> {
  return chown(options, action, call, (record, user, state) => {
    const override = record.object as Override;
    refuseIfHidden(state, user, override);
    refuseIf(call, overridingDenial(state, user, override) ?? secretDenial(state, user, override));
    const { versions } = record.notes as OverrideNotes;
    const notes = { ...record.notes, versions: versions.map((version) => ({ ...version, writer: user })) };
    return { ...record, writer: user, notes };
  });
}
