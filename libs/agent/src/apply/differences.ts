import type { Difference, Order } from '@umbra/api';
import { isJsonObject, jsonEqual, type Json } from '@umbra/kube';
import type { Reporter } from '../hub/reporter.js';
import type { Applier } from './applier.js';
import { alreadyRan, isOurs } from './reconcile.js';
import type { Writes } from './writes.js';

const MAX_FIELDS = 10;
const BOOKKEEPING = new Set(['metadata.generation', 'metadata.resourceVersion', 'metadata.managedFields', 'status']);

/** The paths, never the values, at which two objects differ. */
function changedPaths(before: Json | undefined, after: Json | undefined, path = ''): string[] {
  if (BOOKKEEPING.has(path) || jsonEqual(before, after)) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length)
    return before.flatMap((item, at) => changedPaths(item, after[at], `${path}[${at}]`));
  if (!isJsonObject(before) || !isJsonObject(after)) return [path.slice(0, 128)];
  return Object.keys({ ...before, ...after }).flatMap((key) =>
    changedPaths(before[key], after[key], path ? `${path}.${key}` : key),
  );
}

async function differenceOf(order: Order, writes: Writes, reporter: Reporter): Promise<Difference | undefined> {
  const { key } = order;
  if (order.action === 'hold') return undefined;
  const live = await writes.get(order);
  const last = reporter.receiptOf(key);
  if (!live) return order.action === 'apply' && !alreadyRan(order, last) ? { key, change: 'Create' } : undefined;
  const seen = writes.see(live);
  if (!isOurs(seen, last) && !(order.action === 'apply' && order.adopt)) return undefined;
  if (order.action === 'remove')
    return { key, change: writes.fateOf(seen, order.onRemove) === 'delete' ? 'Remove' : 'Orphan' };
  const fields = await writes.apply(order.object, seen, { adopted: seen.adopted, dryRun: true }).then(
    (applied) => changedPaths(live, applied),
    () => ['(the cluster would refuse it)'],
  );
  return fields.length > 0 ? { key, change: 'Update', fields: fields.slice(0, MAX_FIELDS) } : undefined;
}

/** What carrying out the orders would do, found by dry runs. An orphan is Umbra's, has no order, and would be left. */
export async function findDifferences(applier: Applier, writes: Writes, reporter: Reporter): Promise<Difference[]> {
  const differences: Difference[] = [];
  for (const order of [...applier.orders.values()]) {
    const watched = await applier.watchFor(order).then(
      () => true,
      () => false,
    );
    const difference = await differenceOf(order, writes, reporter).catch((error: unknown) => {
      if (watched) throw error;
      return undefined;
    });
    if (difference) differences.push(difference);
  }
  for (const { seen } of applier.watches.values()) {
    for (const [key, { fields }] of seen)
      if (fields !== undefined && !applier.orders.has(key)) differences.push({ key, change: 'Orphan' });
  }
  return differences.sort(
    (a, b) => Number(a.change === 'Orphan') - Number(b.change === 'Orphan') || (a.key < b.key ? -1 : 1),
  );
}
