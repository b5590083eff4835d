import type { DeliveryStatus, ObjectKey } from '@umbra/api';
import type { DeliverySummary, Group, IndexedCluster, Ledger, ObjectState, Source, Template } from '@umbra/delivery';
import type { StatusBasis } from './basis.js';

export type ObjectCounts = {
  key: ObjectKey;
  /** The version that was counted. */
  template: Template | undefined;
  /** The IDs of the sources that want it. */
  wanting: readonly string[];
  groups: readonly Group<ObjectState>[];
};

export type SourceCounts = {
  source: Source;
  ledger: Ledger;
  basis: StatusBasis;
  /** The clusters that it sends to, by how their Deliveries stand. */
  active: readonly Group<DeliverySummary>[];
  deliveryTo: (cluster: IndexedCluster) => DeliveryStatus;
};

/** Where counts go: into status on the leader, and into summaries on a replica that helps it. */
export interface Results {
  object(counts: ObjectCounts): Promise<void>;
  /** Reads the counts now. What it returns stores the result, and is called once the source's Deliveries are written. */
  source(counts: SourceCounts): () => Promise<void>;
  /** A source is gone, or cannot be counted until a change that is on its way has come. */
  uncounted(sourceId: string): Promise<void> | void;
}
