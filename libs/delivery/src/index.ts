export { BoundIndex } from './index/bound-index.js';
export type { IndexedCluster } from './index/clusters.js';
export type { DeliveryIndex, Invalidation } from './index/delivery-index.js';
export { phaseOf } from './index/annotations.js';
export { clusterNameIn, deliveryKey, deliveryName, sourceIdOf, storedDelivery } from './index/deliveries.js';
export { cycleIn } from './index/depends-on.js';
export { HELM_RECORD_KINDS, helmRecordsOf, membersOf, type HelmRecordNotes } from './index/helm-releases.js';
export { checkScopesOf, inScope, scopesOf, type Scope } from './index/feeds.js';
export { Indexer } from './index/indexer.js';
export { MultiMap } from './index/multimap.js';
export { secretsOf } from './index/override-values.js';
export { feedKeyOf, isTeamOverride, patches, targets, type OverrideNotes } from './index/override-record.js';
export { Selection } from './index/selection.js';
export {
  describeSource,
  isUpToDate,
  removalPolicyOf,
  type Promotion,
  type Source,
  type SubscriptionNotes,
  type Template,
} from './index/source.js';
export { activeClusters, isActiveIn, targetClusters } from './index/targets.js';
export { ledgerChanges, type LedgerChanges } from './ledger/ledger-changes.js';
export { place } from './ledger/place.js';
export { decide, HOLD_STAMP, isLeftInCluster } from './orders/order.js';
export { intentOf } from './orders/intent.js';
export { reportOf, runningDigest } from './orders/outcome.js';
export { isOnlyHolder } from './orders/unwanted.js';
export type { Shift } from './plan/change.js';
export { drainPlan, serviceOf } from './plan/drain.js';
export { compare } from './plan/compare.js';
export { explain } from './plan/explain.js';
export { concealer } from './plan/concealing.js';
export { MASK, maskSpec } from './plan/masking.js';
export { planOf, shiftDenial, shiftsOf, type ShiftOptions } from './plan/plan.js';
export { sentTo } from './plan/sent.js';
export type { PlannedWrite } from './plan/project.js';
export { countObjects } from './revisions/checks.js';
export { cutRevision } from './revisions/cut.js';
export { revisionDiff } from './revisions/diff.js';
export { parseRevisionKey, partKey, PARTS, revisionKey, REVISIONS, type RevisionHeader } from './revisions/parts.js';
export { pastTheLimit, unusedParts, unusedRevisions } from './revisions/prune.js';
export { nextUndo, undoInForce } from './revisions/undo.js';
export { happenings } from './rollout/happenings.js';
export { revisionToPromote } from './rollout/promotion.js';
export type { AccessSource, Beside, Clearance, Operation, Rights, RightsSince } from './rights.js';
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
  KEPT,
  keptKey,
  KIND,
  LEADER_KEY,
  ledgerKey,
  LEDGERS,
  PAGED,
  OVERRIDE_KINDS,
  parseEntryKey,
  parseReportKey,
  REPLICAS,
  reportKey,
  REPORTS,
  SHAPE_AGE_MS,
  shapeKey,
  SHAPES,
  type StoredShape,
  storedKey,
  tombstoneKey,
  TOMBSTONES,
  type Differences,
  type Ledger,
  type Relabel,
  type ReplicaLease,
  type StoredBound,
  type StoredReport,
  type StoreView,
  type Tombstone,
} from './schema.js';
export type { DeliveryState } from './state.js';
export { isStatusCurrent, outdated } from './status/conditions.js';
export { activeStatus, departingStatus, headRevision, orderedRevision } from './status/delivery-status.js';
export {
  countingOf,
  firstStuck,
  isAppliedIn,
  ObjectProgress,
  targetOf,
  type ObjectState,
} from './status/object-progress.js';
export { ObjectStatus } from './status/object-status.js';
export { matchOf } from './status/override-status.js';
export { boundClusters } from './status/bound-clusters.js';
export { FeedTotals } from './status/feed-totals.js';
export { SourceProgress, type DeliverySummary } from './status/source-progress.js';
export * from './status/summaries.js';
export { subscriptionStatus } from './status/subscription-status.js';
export { hasReportPods, mayOwnPods, reportsPodsOf } from './index/reported-pods.js';
export { byFirstName, named, type Group } from './status/tally.js';
export { observedOf, showsFleetStatus, summaryOf } from './status/template-status.js';
export {
  digestOfInputs,
  inputsOf,
  readingDenial,
  referenceOf,
  type ChartInputs,
  type ChartReference,
} from './charts/inputs.js';
export { releaseStep, type DueOrder, type ReleaseStep } from './charts/next-release.js';
export { knownRender, renderDenial, takeOrder, type Prepared } from './charts/take-order.js';
export * from './charts/records.js';
export { failedReport } from './charts/report.js';
export { pullSecretOf, validateChart, valuesKeysOf } from './charts/spec.js';
export { textIn } from './charts/values.js';
export { renderPlain } from './orders/render.js';
export { changeOf } from './plan/change.js';
export { chartChanges, dueOf } from './plan/chart-changes.js';
export { compaction, isSeldomRead } from './reports/compaction.js';
export { isSameReport, liveOf, SharedText } from './reports/shared-text.js';
export { judgeAhead } from './rollout/standing.js';
