import { projectRules } from '../projects/index.js';
import { STAGE, type Traits } from '../traits.js';
import { batch } from './batch.js';
import { configuration } from './configuration.js';
import { network } from './network.js';
import { pods } from './pods.js';
import { policy } from './policy.js';
import { storage } from './storage.js';
import { workloads } from './workloads.js';

const TRAITS = new Map<string, Traits>([
  ...[batch, configuration, network, pods, policy, storage, workloads].flatMap((family) => Object.entries(family)),
  ...Object.entries(projectRules).map(([groupKind, statusRules]): [string, Traits] => [groupKind, { statusRules }]),
]);
const NONE: Traits = {};

export function traitsOf(groupKind: string): Traits {
  return TRAITS.get(groupKind) ?? NONE;
}

/** Sorts object keys into the order in which they are applied. */
export function stageOf(key: string): number {
  return traitsOf(key.slice(0, key.indexOf('/'))).stage ?? STAGE.workload;
}
