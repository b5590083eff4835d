export * from './abilities.js';
export type { AgentHealth, HubHealth } from './diagnosis.js';
export * from './agent-message.js';
export * from './console.js';
export * from './digest.js';
export * from './helm.js';
export * from './hub-only.js';
export * from './ignored-fields.js';
export type { Cluster, ClusterStatus, DrainItem, DrainPlan, Taint } from './kinds/cluster.js';
export { CLUSTER_PROFILE, type ClusterProfile } from './kinds/cluster-profile.js';
export { clusterProfileDefinition, hubDefinitions } from './kinds/definitions.js';
export type { Delivery, DeliveryStatus } from './kinds/delivery.js';
export type { Grant, PolicyRule } from './kinds/grant.js';
export type { HelmChart, HelmChartSpec, HelmChartStatus } from './kinds/helm-chart.js';
export type { Interpreter, InterpreterRule, InterpreterSpec } from './kinds/interpreter.js';
export type { Override, OverridePatch, OverrideSpec } from './kinds/override.js';
export type { Contents, Explanation, Plan, PlannedChange, PlanStatus, Sent } from './kinds/plan.js';
export type {
  ActionResult,
  Comparison,
  PromoteOptions,
  Revision,
  RevisionChange,
  RevisionDiff,
  RevisionSpec,
  UndoOptions,
} from './kinds/revision.js';
export type { RolloutSpec, RolloutWindow, Wave, WaveStatus } from './kinds/rollout.js';
export type {
  AggregatedStatus,
  Feed,
  Subscription,
  SubscriptionSpec,
  SubscriptionStatus,
  Toleration,
} from './kinds/subscription.js';
export type { Token, TokenStatus } from './kinds/token.js';
export * from './names.js';
export * from './object-key.js';
export * from './protocol.js';
export * from './reportable.js';
export * from './version.js';
