import type { SubscriptionSpec } from '@umbra/api';

/** Whether taking a Subscription out of `dropped` of its `total` clusters must wait for approval. */
export function needsApproval({ removalApproval }: SubscriptionSpec, dropped: number, total: number): boolean {
  const { percent = 50, minClusters = 5 } = removalApproval ?? {};
  return dropped >= minClusters && dropped * 100 > total * percent;
}
