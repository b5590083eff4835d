export { BoundIndex } from './index/bound-index.js';
export type { IndexedCluster } from './index/clusters.js';
export type { DeliveryIndex, Invalidation } from './index/delivery-index.js';
export { isHelmChartFeed, scopesOf, type Scope } from './index/feeds.js';
export { Indexer } from './index/indexer.js';
export { MultiMap } from './index/multimap.js';
export { feedKeyOf, targets, type OverrideNotes } from './index/overrides.js';
export { Selection } from './index/selection.js';
export { describeSource, type Source, type SubscriptionNotes, type Template } from './index/source.js';
export { activeClusters, targetClusters } from './index/targets.js';
export { ledgerChanges, type LedgerChanges } from './ledger/ledger-changes.js';
export { decide } from './orders/order.js';
export { explain } from './plan/explain.js';
export { plan, type PlannedWrite } from './plan/plan.js';
export type { AccessSource, Clearance, Operation, Rights } from './rights.js';
export {
  AUTHORITY_KEY,
  BOUND,
  boundKey,
  CAPACITY,
  capacityKey,
  DIFFERENCES,
  differencesKey,
  ENTRIES,
  entryKey,
  HUB_SECRETS,
  isTemplateKind,
  KIND,
  LEADER_KEY,
  ledgerKey,
  LEDGERS,
  parseReportKey,
  REPLICAS,
  reportKey,
  REPORTS,
  storedKey,
  type Differences,
  type ReplicaLease,
  type StoredBound,
  type StoredReport,
} from './schema.js';
export type { DeliveryState } from './state.js';
export { activeStatus, departingStatus } from './status/delivery-status.js';
export { ObjectStatus, readAhead } from './status/object-status.js';
export { matchOf } from './status/override-status.js';
export { SourceProgress } from './status/source-progress.js';
export { HELM_CHART_ADVICE, subscriptionStatus } from './status/subscription-status.js';
export { observedOf, showsFleetStatus, summaryOf } from './status/template-status.js';
