export {
  canMount,
  canRunBrowser,
  canRunPgBouncer,
  canRunPods,
  canRunPrometheus,
  canRunRegistry,
  canRunRelease,
  canUse,
} from './abilities.js';
export { createJoinToken, startAgent, type Agent, type AgentOptions } from './agent.js';
export { writeCertificates } from './certificates.js';
export {
  startChartServer,
  startRegistry,
  writeChart,
  type ChartFiles,
  type ChartServer,
  type Registry,
} from './chart-servers.js';
export { startCluster, type AuditEvent, type Cluster, type ClusterOptions } from './cluster.js';
export { builtProgram, commandLine, writeKubeconfig, type CommandLine } from './command-line.js';
export { Daemon } from './daemon.js';
export { startFleet, type Fleet, type FleetOptions, type Member } from './fleet.js';
export { startHttpProxy, type HttpProxy } from './http-proxy.js';
export { startHub, type Access, type Hub, type HubOptions } from './hub.js';
export { BUSYBOX_IMAGE, type Image } from './image.js';
export { temporaryFolder, type Folder } from './leftovers.js';
export { startPgBouncer, type PgBouncer } from './pgbouncer.js';
export { freePort } from './ports.js';
export { startPostgres, type Postgres } from './postgres.js';
export type { Program } from './program.js';
export { answersReady, conditionOf } from './readiness.js';
export { startRelay, type Relay } from './relay.js';
export { buildRelease } from './release-build.js';
export { RELEASES, type Release } from './releases.js';
export { run, type RunOptions, type RunResult } from './run.js';
export { allFinished, Teardown } from './teardown.js';
export { tool } from './tools.js';
export { until } from './until.js';
export { provisionVolumes, STORAGE_CLASS } from './volumes.js';
export { startWebhook, type Webhook } from './webhook.js';
export * from './manifests.js';
