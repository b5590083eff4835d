import type { KindRules } from '../kind.js';
import type { TypeRules } from '../schema.js';
import { accessFamily } from './access.js';
import { autoscalingFamily } from './autoscaling.js';
import { clusterFamily } from './cluster.js';
import { configFamily } from './config.js';
import { eventFamily } from './events.js';
import type { Family } from './family.js';
import { networkFamily } from './network.js';
import { podFamily } from './pods.js';
import { storageFamily } from './storage.js';
import { workloadFamily } from './workloads.js';

let all: Family | undefined;

function families(): Family {
  all ??= [
    accessFamily,
    autoscalingFamily,
    clusterFamily,
    configFamily,
    eventFamily,
    networkFamily,
    podFamily,
    storageFamily,
    workloadFamily,
  ]
    .map((family) => family())
    .reduce((a, b) => ({ kinds: { ...a.kinds, ...b.kinds }, types: { ...a.types, ...b.types } }));
  return all;
}

export function kindRules(apiVersion: string, kind: string): KindRules | undefined {
  return families().kinds[`${apiVersion}/${kind}`];
}

export function typeRules(openApiName: string): TypeRules | undefined {
  return families().types[openApiName.split('.').slice(-3).join('.')];
}
