import type { Subscription } from '@umbra/api';
import type { Delivery, Revision, RevisionChange, RevisionPromotion } from '@umbra/client/portable';

export interface HistoryEntry {
  revision: number;
  /** Absent for a Revision that clusters have been sent, and that is about to be recorded. */
  recordedAt?: string;
  rejected: boolean;
  changes: RevisionChange[];
  totalChanges: number;
  promotions: RevisionPromotion[];
  /** The clusters that are ordered to run it. */
  clusters: string[];
  /** The clusters where it is the last Revision that was applied and healthy. */
  currentIn: string[];
}

export interface RevisionHistory {
  rolledBackTo?: number;
  revisions: HistoryEntry[];
}

export function historyOf({ status }: Subscription, revisions: Revision[], deliveries: Delivery[]): RevisionHistory {
  const recorded = new Map(revisions.map((each) => [each.spec.revision, each]));
  const ordered = deliveries.flatMap((each) => each.status?.revision ?? []);
  const numbers = [...new Set([...recorded.keys(), ...ordered])].sort((a, b) => a - b);
  const clustersWith = (field: 'revision' | 'currentRevision', revision: number): string[] =>
    deliveries.flatMap((each) => (each.status?.[field] === revision ? each.spec.cluster : [])).sort();
  const entries = numbers.map((revision): HistoryEntry => {
    const { metadata, spec, status: since } = recorded.get(revision) ?? {};
    return {
      revision,
      recordedAt: metadata?.creationTimestamp,
      rejected: status?.rejectedRevisions?.includes(revision) ?? false,
      changes: spec?.changes ?? [],
      totalChanges: spec?.totalChanges ?? 0,
      promotions: since?.promotions ?? [],
      clusters: clustersWith('revision', revision),
      currentIn: clustersWith('currentRevision', revision),
    };
  });
  return { rolledBackTo: status?.rolledBackTo, revisions: entries };
}
