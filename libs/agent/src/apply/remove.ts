import { listSome, type Order, type Receipt } from '@umbra/api';
import { traitsOf, valuesAt } from '@umbra/interpreter';
import { groupKindOf, hasCode, type KubeObject } from '@umbra/kube';
import { Waiting } from '../errors.js';
import type { Outcome } from '../hub/reporter.js';
import type { FinishedJobs } from './finished-jobs.js';
import { isOurs, releasePatch, see, templateUidOf, type Seen } from './ownership.js';
import { describing } from './receipts.js';
import type { Writes } from './writes.js';

export type Removal = { writes: Writes; finishedJobs: FinishedJobs; last: Receipt | undefined };
type RemoveOrder = Extract<Order, { action: 'remove' }>;

const MAX_RACES = 5;

/** What removing an object comes to. Data stays unless the order says Delete, and so does what was adopted. */
export function fateOf(seen: Seen, onRemove: 'Delete' | 'Keep' | undefined): 'delete' | 'release' | 'leave' {
  const staysByDefault = seen.adopted || traitsOf(groupKindOf(seen.object)).holdsData;
  if (!seen.keep && (onRemove === 'Delete' || (onRemove === undefined && !staysByDefault))) return 'delete';
  return seen.adopted ? 'release' : 'leave';
}

/** The wait for an object that has been deleted, and is still there. */
export function lingering(live: KubeObject): Waiting {
  // A Namespace has finalizers in its spec too.
  const names = ['metadata', 'spec'].flatMap((part) => valuesAt(live, `${part}.finalizers.*`));
  const finalizers = names.filter((name) => typeof name === 'string');
  const what = finalizers.length > 0 ? `the finalizer ${listSome(finalizers)}` : 'its grace period';
  return new Waiting(`it is being deleted, and waits for ${what}`);
}

/** To be awaited before an object is let go of, so that a Job that has finished is never made again. */
export function rememberRun(key: string, seen: Seen, { finishedJobs, last }: Removal): Promise<void> {
  const { receipt } = describing(key, seen, { digest: '', state: 'Applied', templateUid: templateUidOf(seen, last) });
  return finishedJobs.remember(receipt, seen.object);
}

/** It reads the object afresh, since what it deletes must be Umbra's at that moment. */
async function takeAway(order: RemoveOrder, removal: Removal): Promise<void> {
  const { writes, finishedJobs, last } = removal;
  const live = await writes.find(order);
  if (!live) return last && finishedJobs.remember(last, undefined);
  const seen = see(live);
  if (!isOurs(seen, last)) return;
  await rememberRun(order.key, seen, removal);
  const fate = fateOf(seen, order.onRemove);
  if (fate === 'release') await writes.patch(live, releasePatch(live));
  if (fate !== 'delete') return;
  if (live.metadata.deletionTimestamp) throw lingering(live);
  await writes.delete(live);
  const left = await writes.get({ ...order, apiVersion: live.apiVersion });
  if (left && left.metadata.uid === live.metadata.uid) throw lingering(left);
}

/** Resolves once the object has gone, or has been left or released. Throws `Waiting` while it is still going. */
export async function remove(order: RemoveOrder, removal: Removal): Promise<Outcome> {
  const { key, digest } = order;
  const removed: Outcome = { receipt: { key, digest, state: 'Removed' } };
  if (removal.last?.state === 'Removed' && removal.last.digest === digest) return removed;
  for (let races = 0; ; races++) {
    try {
      await takeAway(order, removal);
      return removed;
    } catch (error) {
      if (races === MAX_RACES || !(hasCode(error, 409) || hasCode(error, 404))) throw error;
    }
  }
}
