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
    taints: optional(Type.Array(taint, { description: 'Keep away Subscriptions that do not tolerate them.' })),
  },
  { description: 'What administrators decide about the cluster.' },
);

export const clusterStatus = Type.Object(
  {
    conditions: optional(conditions('Ready: its agent is connected, reaches its API server and takes orders.')),
    kubernetesVersion: optional(text('The version of its API server.')),
    agentVersion: optional(text('The version of its agent.')),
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
