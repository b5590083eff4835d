import { isRecreated } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import { groupKindOf, hasCode, type KubeObject } from '@umbra/kube';
import { Waiting } from '../errors.js';
import { kindFields } from '../fields/kinds.js';
import { Owners } from '../observe/owners.js';
import { see, type Seen } from './ownership.js';
import { lingering, rememberRun, type Removal } from './remove.js';
import type { ApplyOrder, Writes } from './writes.js';

/** The name of a claim that would be collected with this object. */
async function claimOwnedBy({ metadata }: KubeObject, { cluster, call }: Writes): Promise<string | undefined> {
  const owners = new Owners(cluster);
  const claims = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: metadata.namespace };
  for await (const { items } of cluster.pages(claims, call)) {
    for (const claim of items)
      if ((await owners.ancestorsOf(claim)).has(metadata.uid ?? '')) return claim.metadata.name;
  }
  return undefined;
}

async function reasonToStay({ object, keep, adopted }: Seen, writes: Writes): Promise<string | undefined> {
  const groupKind = groupKindOf(object);
  if (traitsOf(groupKind).holdsData || kindFields(groupKind).makesClaims?.(object)) return 'it holds data';
  if (keep) return 'it is to be kept';
  if (adopted) return 'it was adopted';
  const claim = await claimOwnedBy(object, writes);
  return claim && `it owns the PersistentVolumeClaim ${claim}`;
}

/** Whether the cluster would create the ordered object. It checks all else before it finds that the name is taken. */
export function wouldCreate(order: ApplyOrder, writes: Writes): Promise<boolean> {
  return writes.create(order.object, { dryRun: true }).then(
    () => true,
    (error: unknown) => hasCode(error, 409),
  );
}

/**
 * Deletes an object whose template was made again, or is to be recreated on change, so that the next attempt creates the
 * new one. It always throws: `Waiting`, or else why the object must stay. `refusal` is why it cannot be changed in place.
 */
export async function makeWay(order: ApplyOrder, old: Seen, removal: Removal & { refusal?: string }): Promise<never> {
  const { writes, refusal } = removal;
  const cause = isRecreated(order.object) ? 'it cannot be changed in place' : 'its template was made again';
  const live = await writes.get(order);
  if (live && live.metadata.uid === old.object.metadata.uid) {
    if (live.metadata.deletionTimestamp) throw lingering(live);
    const seen = see(live);
    const reason = await reasonToStay(seen, writes);
    if (reason)
      throw new Error(`${cause}, but ${reason}, so it is not replaced${refusal === undefined ? '' : `: ${refusal}`}`);
    await rememberRun(order.key, seen, removal);
    await writes.delete(live);
  }
  throw new Waiting(`${cause}, so it is being replaced`);
}
