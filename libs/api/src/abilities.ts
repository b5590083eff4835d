import type { ClusterStatus } from './kinds/cluster.js';
import type { Facts } from './protocol.js';

/** What an agent can do beyond those of release 0.1.0, each with what follows from its absence. */
export const ABILITIES = {
  LiveValues: 'it misses values that a restore or a fight over a field has changed',
  ConfirmedRemoval: 'it confirms a removal before the object has gone',
  Replacement: 'it does not replace an object whose template was made again, and may run a finished Job again',
  KubectlApply: 'some manifests and adoptions come out differently than with kubectl apply',
  ClusterFields: "it overwrites fields that are the cluster's, and disregards umbra.dev/ignore-fields",
  Causes: 'it does not say why a workload or a claim is not healthy, nor that a claim only waits for a pod',
  Isolation: 'one broken kind or webhook can hold up all delivery, in silence',
  Lease: 'a second agent for the cluster can act at the same time',
  StorageProbe: 'the Cluster stays Ready while its etcd does not answer',
  NodeWatch: 'the count of nodes may be out of date',
  Recreate: 'it disregards umbra.dev/on-change: Recreate',
  Freeze: 'it disregards umbra.dev/freeze on its Namespace',
  ReportPods: "it disregards a Subscription's reportPods",
  CaRotation: 'it goes on trusting a CA that the hub has retired',
  Preconditions:
    'if it reconnects while a report is late, a change that has to wait can send its cluster back a version',
  SelfCheck: '`kubectl umbra doctor` cannot check its rights or its clock',
} as const;

const UPGRADE = 'upgrade the agent';

export type Ability = keyof typeof ABILITIES;
export type MissingAbility = { name: string; reason: string };

/** What an agent cannot do, either because it is of an older release or because its cluster does not let it. */
export function missingAbilities({ abilities = [], denied = [] }: Facts): MissingAbility[] {
  return Object.entries(ABILITIES).flatMap(([name, consequence]) => {
    const why = abilities.includes(name) ? denied.find((each) => each.name === name)?.reason : UPGRADE;
    return why === undefined ? [] : [{ name, reason: `${consequence}: ${why}` }];
  });
}

export function lacksAbility({ missingAbilities = [] }: ClusterStatus, ability: Ability): boolean {
  return missingAbilities.some(({ name }) => name === ability);
}

/** Whether an ability is missing because of the agent's release, rather than of its rights. */
export const needsUpgrade = ({ reason }: MissingAbility): boolean => reason.endsWith(`: ${UPGRADE}`);

/** Orders two versions by their major, minor and patch numbers. */
export function compareVersions(a: string, b: string): number {
  const numbers = (version: string): string => /\d+(\.\d+){0,2}/.exec(version)?.[0] ?? '';
  return numbers(a).localeCompare(numbers(b), 'en', { numeric: true });
}

export function isAgentOutdated({ agentVersion, missingAbilities = [] }: ClusterStatus, hubVersion: string): boolean {
  return (
    missingAbilities.some(needsUpgrade) || (agentVersion !== undefined && compareVersions(agentVersion, hubVersion) < 0)
  );
}
