import { parseKey, type ObjectKey, type Receipt } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import type { Outcome } from '../hub/reporter.js';
import { isOurs, isUndisturbed, type Seen } from './ownership.js';
import type { ApplyOrder } from './writes.js';

/** The receipt for a live object that is Umbra's. */
export function describing(key: ObjectKey, { object, fields }: Seen, rest: Omit<Receipt, 'key'>): Outcome {
  const finished = traitsOf(parseKey(key).groupKind).runsOnce?.finished(object) || undefined;
  return {
    object,
    receipt: { ...rest, key, uid: object.metadata.uid, version: object.metadata.resourceVersion, fields, finished },
  };
}

/** Under a hold the object is only watched. Once it has drifted it no longer counts as the version that was applied. */
export function whileHeld(key: ObjectKey, seen: Seen | undefined, last: Receipt | undefined): Outcome | undefined {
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
