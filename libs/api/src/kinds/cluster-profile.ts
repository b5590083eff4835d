import * as Type from 'typebox';
import { AGENT_NAMESPACE } from '../names.js';
import { conditions, optional, text, type Resource } from './fields.js';

// The part of SIG Multicluster's Cluster Inventory API that the hub fills in.

export const CLUSTER_PROFILE = {
  apiVersion: 'multicluster.x-k8s.io/v1alpha1',
  kind: 'ClusterProfile',
  /** That API takes a namespace for an inventory, so the whole fleet is in one. */
  namespace: AGENT_NAMESPACE,
} as const;

export const clusterProfileSpec = Type.Object(
  {
    displayName: optional(text("The Cluster's name.")),
    clusterManager: Type.Object({ name: text('Always umbra.') }, { description: 'Who publishes this profile.' }),
  },
  { description: 'Which cluster this is.' },
);

const property = Type.Object({
  name: text('What it says.', { minLength: 1, maxLength: 253 }),
  value: text('The value.', { minLength: 1, maxLength: 1024 }),
});

const accessProvider = Type.Object({
  name: text('What a consumer looks up its credentials by.'),
  cluster: Type.Object(
    {
      server: text("The URL of the hub's proxy to the cluster."),
      'certificate-authority-data': optional(text('The certificates by which to trust the hub.', { format: 'byte' })),
    },
    { description: 'As in a kubeconfig.' },
  ),
});

export const clusterProfileStatus = Type.Object(
  {
    conditions: conditions('ControlPlaneHealthy: its agent is connected and reaches its API server.'),
    version: optional(
      Type.Object({ kubernetes: text('The version of its API server.') }, { description: 'What it runs.' }),
    ),
    properties: optional(Type.Array(property, { description: 'Facts about the cluster, such as its ID.' })),
    accessProviders: Type.Array(accessProvider, { description: 'How to reach its API server.' }),
  },
  { description: 'What is known of the cluster.' },
);

export type ClusterProfile = Resource<Type.Static<typeof clusterProfileSpec>, Type.Static<typeof clusterProfileStatus>>;
