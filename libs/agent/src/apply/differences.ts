import { ANNOTATION, parseKey, type Difference, type Order } from '@umbra/api';
import type { KubeObject } from '@umbra/kube';
import { changedPaths } from '../fields/changes.js';
import { kindFields } from '../fields/kinds.js';
import type { Reporter } from '../hub/reporter.js';
import type { Applier } from './applier.js';
import { isOurs, see } from './ownership.js';
import { alreadyRan } from './receipts.js';
import { isSuperseded } from './reconcile.js';
import { fateOf } from './remove.js';
import { update } from './update.js';
import type { Writes } from './writes.js';

const MAX_FIELDS = 10;
/** What an earlier release applied lacks these, and gaining them is no change to speak of. */
const NOTES: string[] = [ANNOTATION.ordered, ANNOTATION.templateUid];

function withoutNotes(object: KubeObject): KubeObject {
  const annotations = Object.entries(object.metadata.annotations ?? {}).filter(([name]) => !NOTES.includes(name));
  return { ...object, metadata: { ...object.metadata, annotations: Object.fromEntries(annotations) } };
}

async function differenceOf(order: Order, writes: Writes, reporter: Reporter): Promise<Difference | undefined> {
  const { key } = order;
  if (order.action === 'hold') return undefined;
  const live = await (order.action === 'remove' ? writes.find(order) : writes.get(order));
  const last = reporter.receiptOf(key);
  if (!live) return order.action === 'apply' && !alreadyRan(order, last) ? { key, change: 'Create' } : undefined;
  const seen = see(live);
  const ours = isOurs(seen, last);
  if (!ours && !(order.action === 'apply' && order.adopt)) return undefined;
  if (order.action === 'remove')
    return { key, change: fateOf(seen, order.onRemove) === 'delete' ? 'Remove' : 'Orphan' };
  const superseded = ours && isSuperseded(order, seen, last);
  if (superseded && kindFields(parseKey(key).groupKind).runsOnce)
    return { key, change: 'Update', fields: ['(it would run again, for another template of this name)'] };
  const fields = await update(order, seen, { writes, adopting: !ours, dryRun: true }).then(
    ({ after }) => changedPaths(withoutNotes(live), withoutNotes(after)),
    () => [superseded ? '(the cluster would refuse it, so it may be replaced)' : '(the cluster would refuse it)'],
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
