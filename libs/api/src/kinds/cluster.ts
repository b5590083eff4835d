import * as Type from 'typebox';
import { choice, conditions, count, flag, optional, text, time, type Resource } from './fields.js';

const taint = Type.Object({
  key: text('The key.', { minLength: 1 }),
  value: optional(text('The value.')),
  effect: choice('Only NoExecute takes away what is already there.', ['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
  timeAdded: optional(time('When it was added. tolerationSeconds count from here.')),
});

export const clusterSpec = Type.Object(
  {
    clusterId: optional(text('The UID of its kube-system namespace. Set when it joins.')),
    namespace: optional(text('The namespace that holds its Localizations. The default is cluster-<name>.')),
    frozen: optional(flag('It stays at its Revisions, and is still repaired.')),
    unschedulable: optional(flag('It is cordoned: Subscriptions that are there stay, and no other comes.')),
    drain: optional(
      Type.Object(
        { force: optional(flag('Waits for no replacement, and disregards tolerations.')) },
        { description: 'While present, Subscriptions leave it, each once the clusters that replace it are ready.' },
      ),
    ),
    taints: optional(Type.Array(taint, { description: 'Keep away Subscriptions that do not tolerate them.' })),
  },
  { description: 'What administrators decide about the cluster.' },
);

export const clusterStatus = Type.Object(
  {
    conditions: optional(conditions('Ready: its agent is connected, reaches its API server and takes orders.')),
    kubernetesVersion: optional(text('The version of its API server.')),
    agentVersion: optional(text('The version of its agent.')),
    certificateExpiresAt: optional(time('When the last certificate that its agent was given ends.')),
    missingAbilities: optional(
      Type.Array(Type.Object({ name: text('The ability.'), reason: text('What follows, and why it is missing.') }), {
        description: 'What its agent cannot do, because it is older than the hub or lacks a right.',
      }),
    ),
    nodes: optional(count('How many nodes it has.')),
    readyNodes: optional(count('How many of them are ready.')),
    lastContact: optional(time('When it was last heard from. Absent while it is connected.')),
    frozen: optional(flag('Its own operator has frozen it, with umbra.dev/freeze on the Namespace umbra-system.')),
    hold: optional(
      Type.Object(
        { reason: text('Why the agent distrusts this hub.'), challenge: text('Names this very hold.') },
        { description: 'Present while the agent changes nothing, until `kubectl umbra accept`.' },
      ),
    ),
  },
  { description: 'What is known of the cluster.' },
);

export type Taint = Type.Static<typeof taint>;
export type ClusterStatus = Type.Static<typeof clusterStatus>;
export type Cluster = Resource<Type.Static<typeof clusterSpec>, ClusterStatus>;

/** What draining a cluster does to one Subscription. */
export type DrainItem = {
  namespace: string;
  name: string;
  /** `Move`: other clusters take its work over. `Remove`: it runs elsewhere too. `Stop`: it will run nowhere. */
  outcome: 'Move' | 'Remove' | 'Stop' | 'Stay';
  /** The clusters that take its work over, or that go on running it. */
  clusters: string[];
  notes: string[];
  /** Once the drain has begun, why it has yet to leave. */
  waitsFor?: string;
};

/** The reply of a Cluster's `drain` subresource. It lists what is still there. */
export type DrainPlan = { items: DrainItem[]; /** Whether Grants still have roles there. */ hasRoles: boolean };
