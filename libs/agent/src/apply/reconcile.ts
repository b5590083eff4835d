import { describeKey, isRecreated, listSome, parseKey, type ObjectKey } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import { hasCode, type KubeObject } from '@umbra/kube';
import { changedPaths, overruledManagers } from '../fields/changes.js';
import { kindFields } from '../fields/kinds.js';
import type { Outcome } from '../hub/reporter.js';
import type { Drift } from './contention.js';
import { create, inheritLabels, lacksLabels } from './create.js';
import type { ManagedWatch } from './managed-watch.js';
import { isOurs, isUndisturbed, see, templateUidOf, type Seen } from './ownership.js';
import { alreadyRan, describing } from './receipts.js';
import type { Removal } from './remove.js';
import { makeWay, wouldCreate } from './replace.js';
import { update, type Updated } from './update.js';
import type { ApplyOrder } from './writes.js';

export type Situation = Removal & { watch: ManagedWatch; isDelivered(key: ObjectKey): boolean };

export type Result = Outcome & {
  /** What was put back. */
  drift?: Drift;
  /** The object is not Umbra's, so no watch tells of its changes. */
  isFound?: boolean;
};

const MAX_RACES = 3;
const ADOPT = 'set conflictResolution: Adopt to take it over';

/** The ordered labels and annotations that a live object does not have. Umbra's own are only about delivery. */
function missingMetadata(ordered: KubeObject, live: KubeObject): string[] {
  return (['labels', 'annotations'] as const).flatMap((part) =>
    Object.entries(ordered.metadata[part] ?? {})
      .filter(([name, value]) => !name.startsWith('umbra.dev/') && live.metadata[part]?.[name] !== value)
      .map(([name]) => `the ${part.slice(0, -1)} ${name}`),
  );
}

/** An object that is not Umbra's is never written. A Namespace will do as it is, if it has what was ordered. */
function notOurs({ key, digest, templateUid, object }: ApplyOrder, found: Seen): Result {
  const receipt = { key, digest, templateUid };
  if (!traitsOf(parseKey(key).groupKind).shared) {
    const message = `an object of this name is already in the cluster, and Umbra did not create it; ${ADOPT}`;
    return { receipt: { ...receipt, state: 'Conflict', message } };
  }
  const missing = missingMetadata(object, found.object);
  if (missing.length === 0) return { ...describing(key, found, { ...receipt, state: 'Applied' }), isFound: true };
  const message = `it was already in the cluster, so it was not given ${listSome(missing, 3)}; ${ADOPT}`;
  return describing(key, found, { ...receipt, state: 'Conflict', message });
}

/**
 * Whether a live object of Umbra's belongs to an earlier template of the same name. What follows a colon in a template UID
 * tells the specs of one template apart.
 */
export function isSuperseded(order: ApplyOrder, seen: Seen, last: Situation['last']): boolean {
  return (templateUidOf(seen, last) ?? order.templateUid).split(':')[0] !== order.templateUid.split(':')[0];
}

async function change(order: ApplyOrder, current: Seen, compare: boolean, situation: Situation): Promise<Updated> {
  const { writes, last } = situation;
  const adopting = !isOurs(current, last);
  const superseded = !adopting && isSuperseded(order, current, last);
  if (superseded && kindFields(parseKey(order.key).groupKind).runsOnce) return makeWay(order, current, situation);
  try {
    return await update(order, current, { writes, adopting, compare });
  } catch (error) {
    // Only a valid object that is refused as a change is replaced, so that a faulty template destroys nothing.
    const isReplaceable = superseded || (!adopting && isRecreated(order.object));
    if (!isReplaceable || !hasCode(error, 422) || !(await wouldCreate(order, writes))) throw error;
    return makeWay(order, current, { ...situation, refusal: error.message });
  }
}

function driftOf({ before, after }: Updated): Drift | undefined {
  if (!before) return { fields: [], managers: [] };
  const fields = changedPaths(before, after);
  return fields.length > 0 ? { fields, managers: overruledManagers(before, after) } : undefined;
}

async function write(order: ApplyOrder, current: Seen | undefined, situation: Situation): Promise<Result> {
  const { key, digest, templateUid } = order;
  const { writes, watch, last } = situation;
  if (current && !isOurs(current, last) && !order.adopt) return notOurs(order, current);
  const isRepair = last?.state === 'Applied' && last.digest === digest && last.fields !== undefined;
  const updated = current ? await change(order, current, isRepair, situation) : { after: await create(order, writes) };
  const live = current && lacksLabels(updated.after) ? await inheritLabels(updated.after, writes) : updated.after;
  watch.record(live);
  const seen = watch.seen.get(key);
  // The watch may be further on. The receipt must be for this write, or drift since then would pass as applied.
  const written = seen && seen.object.metadata.resourceVersion === live.metadata.resourceVersion ? seen : see(live);
  const drift = isRepair ? driftOf(updated) : undefined;
  return {
    ...describing(key, written, { digest, templateUid, state: 'Applied' }),
    drift,
    repaired: drift && (current ? 'was changed' : 'was deleted'),
  };
}

export async function apply(order: ApplyOrder, situation: Situation): Promise<Result> {
  const { key, digest } = order;
  const { writes, watch, finishedJobs, last } = situation;
  let current = watch.seen.get(key);
  if (current && last?.state === 'Applied' && last.digest === digest && isUndisturbed(current, last))
    return describing(key, current, last);
  const read = async (): Promise<Seen | undefined> => {
    const live = await writes.get(order);
    return live && see(live);
  };
  const receipt = alreadyRan(order, last);
  const ran = receipt?.finished ? { receipt } : (finishedJobs.recall(order) ?? (receipt && { receipt }));
  // What was last found to be someone else's is looked at, rather than created in vain each time.
  const wasFound = last?.state === 'Conflict' || (last?.uid !== undefined && last.fields === undefined);
  if (!current && (ran ?? wasFound)) current = await read();
  if (order.requires && !situation.isDelivered(order.requires))
    throw new Error(`it binds ${describeKey(order.requires)}, which Umbra has not delivered to this cluster`);

  for (let races = 0; ; races++) {
    if (!current && ran) return ran;
    try {
      return await write(order, current, situation);
    } catch (error) {
      const replaced = hasCode(error, 422) && error.details?.causes?.some(({ field }) => field === 'metadata.uid');
      if (races === MAX_RACES || !(hasCode(error, 409) || replaced)) throw error;
      current = await read();
    }
  }
}
