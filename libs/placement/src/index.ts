export { eligibility, selects } from './choose.js';
export { replicasThatFit } from './divide.js';
export { decideFailover, type Outages } from './failover.js';
export { byName, taintsOf, type ClusterInfo } from './cluster-info.js';
export { applyPatches, parsedPatchTexts, parsePatch } from './override.js';
export { pruneVersions, versionInEffect, type OverrideVersion } from './override-versions.js';
export { needsApproval } from './removal.js';
export {
  hasChoice,
  isDividing,
  isDynamic,
  schedule,
  type Schedule,
  type Shortfall,
  type Workload,
} from './schedule.js';
export { LAST_WAVE, nameWaves, orderWaves, partOf, type FilledWave, type NamedWave } from './waves.js';
export { closedUntil, windowError } from './windows.js';
