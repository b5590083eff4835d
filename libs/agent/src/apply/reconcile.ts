import { describeKey, parseKey, type ObjectKey, type Order, type Receipt } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import { hasCode } from '@umbra/kube';
import type { Outcome } from '../hub/reporter.js';
import type { ManagedWatch } from './managed-watch.js';
import type { Seen } from './ownership.js';
import type { ApplyOrder, Writes } from './writes.js';

export type Situation = {
  writes: Writes;
  watch: ManagedWatch;
  /** What was last reported. */
  last: Receipt | undefined;
  isDelivered(key: ObjectKey): boolean;
};

const MAX_RACES = 3;

/** The receipt for a live object that is Umbra's. */
export function describing(key: ObjectKey, { object, fields }: Seen, rest: Omit<Receipt, 'key'>): Outcome {
  const finished = traitsOf(parseKey(key).groupKind).runsOnce?.finished(object) || undefined;
  return {
    object,
    receipt: { ...rest, key, uid: object.metadata.uid, version: object.metadata.resourceVersion, fields, finished },
  };
}

/** It is the object that the receipt is about, and nobody has touched a field of Umbra's since. */
export function isUndisturbed(seen: Seen, last: Receipt | undefined): boolean {
  return last?.uid === seen.object.metadata.uid && last?.fields === seen.fields;
}

/** Someone can take every field of Umbra's, and it is still the object that Umbra made. */
export function isOurs(seen: Seen, last: Receipt | undefined): boolean {
  return seen.fields !== undefined || (last?.fields !== undefined && last.uid === seen.object.metadata.uid);
}

/** Under a hold the object is only watched. Once it has drifted it no longer counts as the version that was applied. */
export function whileHeld(key: ObjectKey, { watch, last }: Situation): Outcome | undefined {
  const seen = watch.seen.get(key);
  if (seen && isOurs(seen, last)) {
    const { state = 'Applied', message, templateUid, digest = '' } = last?.state === 'Removed' ? {} : (last ?? {});
    return describing(key, seen, { state, message, templateUid, digest: isUndisturbed(seen, last) ? digest : '' });
  }
  return last?.fields === undefined || last.finished
    ? undefined
    : { receipt: { key, digest: '', state: 'Applied', templateUid: last.templateUid } };
}

/** What runs once is not made again after it has gone, if it finished or may have. */
export function alreadyRan(order: ApplyOrder, last: Receipt | undefined): Receipt | undefined {
  const runsOnce = traitsOf(parseKey(order.key).groupKind).runsOnce;
  if (!runsOnce || last?.uid === undefined || last.finished === false || last.templateUid !== order.templateUid)
    return undefined;
  if (last.finished) return { ...last, digest: order.digest, state: 'Applied', message: undefined };
  const message =
    'it ended while the agent was not watching, so its outcome is unknown; delete and create the template to run it again';
  return runsOnce.expires(order.object) ? { ...last, digest: order.digest, state: 'Failed', message } : undefined;
}

async function write(
  order: ApplyOrder,
  current: Seen | undefined,
  { writes, watch, last }: Situation,
): Promise<Outcome> {
  const { key, digest, templateUid } = order;
  const ours = current !== undefined && isOurs(current, last);
  if (current && !ours && !order.adopt) {
    if (traitsOf(parseKey(key).groupKind).shared)
      return describing(key, current, { digest, templateUid, state: 'Applied' });
    const message =
      'an object of this name is already in the cluster, and Umbra did not create it; set conflictResolution: Adopt to take it over';
    return { receipt: { key, digest, templateUid, state: 'Conflict', message } };
  }
  const live = await writes.apply(order.object, current, {
    adopted: current !== undefined && (current.adopted || !ours),
  });
  watch.record(live);
  const seen = watch.seen.get(key);
  // The watch may be further on. The receipt must be for this write, or drift since then would pass as applied.
  const written =
    seen?.object.metadata.resourceVersion === live.metadata.resourceVersion && seen ? seen : writes.see(live);
  const wasSettled = last?.state === 'Applied' && last.digest === digest && last.templateUid === templateUid;
  const changed =
    live.metadata.resourceVersion !== current?.object.metadata.resourceVersion && written.fields !== current?.fields;
  return {
    ...describing(key, written, { digest, templateUid, state: 'Applied' }),
    repaired: wasSettled && changed ? (current ? 'was changed' : 'was deleted') : undefined,
  };
}

export async function apply(order: ApplyOrder, situation: Situation): Promise<Outcome> {
  const { key, digest } = order;
  const { writes, watch, last } = situation;
  let current = watch.seen.get(key);
  if (current && last?.state === 'Applied' && last.digest === digest && isUndisturbed(current, last))
    return describing(key, current, last);
  const ran = current ? undefined : alreadyRan(order, last);
  if (ran && !(await writes.get(order))) return { receipt: ran };
  if (order.requires && !situation.isDelivered(order.requires))
    throw new Error(`it binds ${describeKey(order.requires)}, which Umbra has not delivered to this cluster`);

  for (let races = 0; ; races++) {
    try {
      return await write(order, current, situation);
    } catch (error) {
      const replaced = hasCode(error, 422) && error.details?.causes?.some(({ field }) => field === 'metadata.uid');
      if (races === MAX_RACES || !(hasCode(error, 409) || replaced)) throw error;
      const live = await writes.get(order);
      current = live && writes.see(live);
    }
  }
}

/** It reads the object afresh, since what it deletes must be Umbra's at that moment. */
export async function remove(
  order: Extract<Order, { action: 'remove' }>,
  { writes, last }: Pick<Situation, 'writes' | 'last'>,
): Promise<Outcome> {
  const { key, digest, onRemove } = order;
  const live = last?.state === 'Removed' && last.digest === digest ? undefined : await writes.get(order);
  if (live && isOurs(writes.see(live), last)) await writes.remove(live, onRemove);
  return { receipt: { key, digest, state: 'Removed' } };
}
