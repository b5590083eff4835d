export { campaign, type Term } from './election.js';
export { EventRecorder } from './events.js';
export { Informer } from './informer.js';
export { lead, type QueueDepths } from './leader.js';
export { ensureNamespace } from './namespaces.js';
export { helpWithStatus } from './status/helper.js';
export { shareOf } from './status/share.js';
export type { Load } from './status/cadence.js';
export { newLeaderGraceMs, writeConnected, type AgentPresence } from './status/cluster-status.js';
