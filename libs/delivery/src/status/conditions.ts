import type { ObjectRecord } from '@umbra/apiserver';
import type { Condition } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';

/** Adds the condition by which kstatus tells what waiting will mend from what it will not. Each is there only while true. */
export function withProgress(conditions: Condition[], isStalled: boolean): Condition[] {
  const ready = conditions.find(({ type }) => type === 'Ready');
  if (!ready || ready.status === 'True') return conditions;
  return [...conditions, { ...ready, type: isStalled ? 'Stalled' : 'Reconciling', status: 'True' }];
}

const OUTDATED = { status: 'False', reason: 'Pending', message: 'The latest change has yet to be looked at.' } as const;

/** The conditions to show in place of those that were worked out before the latest change. */
export function outdated(conditions: readonly Condition[] = []): Condition[] {
  const taken = conditions.flatMap((condition) => {
    if (condition.type === 'Stalled' || condition.type === 'Reconciling') return [];
    return ['Applied', 'Ready', 'RolledOut'].includes(condition.type) ? { ...condition, ...OUTDATED } : condition;
  });
  return withProgress(taken, false);
}

/** Whether a stored status of a Subscription, or of one of its Deliveries, is about all that has been asked of it. */
export function isStatusCurrent(
  index: DeliveryIndex,
  sourceId: string | undefined,
  { observed }: ObjectRecord,
): boolean {
  const source = index.source(sourceId ?? '');
  return !observed || (source !== undefined && observed.summary?.fingerprint === index.fingerprint(source));
}
