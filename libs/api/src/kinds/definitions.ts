import type { JsonObject, KubeObject } from '@umbra/kube';
import { CLUSTERNET_API, UMBRA_API } from '../names.js';
import { clusterSpec, clusterStatus } from './cluster.js';
import { CLUSTER_PROFILE, clusterProfileSpec, clusterProfileStatus } from './cluster-profile.js';
import { deliverySpec, deliveryStatus } from './delivery.js';
import { grantSpec } from './grant.js';
import { helmChartSpec, helmChartStatus } from './helm-chart.js';
import { interpreterSpec } from './interpreter.js';
import { globalizationSpec, localizationSpec, overrideSpec, overrideStatus } from './override.js';
import { planSpec, planStatus } from './plan.js';
import { revisionSpec, revisionStatus } from './revision.js';
import { subscriptionSpec, subscriptionStatus } from './subscription.js';
import { tokenSpec, tokenStatus } from './token.js';

type Definition = {
  apiVersion: string;
  kind: string;
  description: string;
  spec: object;
  status?: object;
  plural?: string;
  namespaced?: boolean;
  shortNames?: string[];
};

const DEFINITIONS: Definition[] = [
  {
    apiVersion: CLUSTERNET_API,
    kind: 'Subscription',
    description: 'Sends templates to clusters.',
    spec: subscriptionSpec,
    status: subscriptionStatus,
    namespaced: true,
    shortNames: ['sub', 'subs'],
  },
  {
    apiVersion: CLUSTERNET_API,
    kind: 'Localization',
    description: 'Changes a template for the cluster whose namespace it is in.',
    spec: localizationSpec,
    status: overrideStatus,
    namespaced: true,
    shortNames: ['loc', 'local'],
  },
  {
    apiVersion: CLUSTERNET_API,
    kind: 'Globalization',
    description: 'Changes a template for many clusters.',
    spec: globalizationSpec,
    status: overrideStatus,
    shortNames: ['glob', 'global'],
  },
  {
    apiVersion: CLUSTERNET_API,
    kind: 'HelmChart',
    description: 'A chart, which a Subscription sends to clusters as the objects that it renders to.',
    spec: helmChartSpec,
    status: helmChartStatus,
    namespaced: true,
    shortNames: ['chart', 'charts'],
  },
  {
    apiVersion: UMBRA_API,
    kind: 'Override',
    description: 'Changes templates of its own namespace for some clusters.',
    spec: overrideSpec,
    status: overrideStatus,
    namespaced: true,
  },
  {
    apiVersion: UMBRA_API,
    kind: 'Cluster',
    description: 'A member of the fleet. Deleting it revokes its agent and removes nothing from it.',
    spec: clusterSpec,
    status: clusterStatus,
    shortNames: ['mcls'],
  },
  {
    apiVersion: UMBRA_API,
    kind: 'Grant',
    description: 'Gives users rights on the hub and in clusters.',
    spec: grantSpec,
  },
  {
    apiVersion: UMBRA_API,
    kind: 'Token',
    description: 'A secret to log in or to join with. Deleting it revokes it.',
    spec: tokenSpec,
    status: tokenStatus,
  },
  {
    apiVersion: UMBRA_API,
    kind: 'Interpreter',
    description: 'Gives a kind dependencies, bound resources, health or replicas.',
    spec: interpreterSpec,
  },
  {
    apiVersion: UMBRA_API,
    kind: 'Delivery',
    description: 'The progress of one Subscription in one cluster. It is read-only.',
    spec: deliverySpec,
    status: deliveryStatus,
    plural: 'deliveries',
    namespaced: true,
  },
  {
    apiVersion: UMBRA_API,
    kind: 'Revision',
    description: 'A record of all that a Subscription sent at one time. It is read-only.',
    spec: revisionSpec,
    status: revisionStatus,
    namespaced: true,
  },
  {
    apiVersion: UMBRA_API,
    kind: 'Plan',
    description: 'Asks what applying some objects would do to each cluster. Nothing is stored.',
    spec: planSpec,
    status: planStatus,
  },
];

function toManifest({ apiVersion, kind, description, spec, status, ...names }: Definition): KubeObject {
  const [group, version] = apiVersion.split('/');
  const singular = kind.toLowerCase();
  const { plural = `${singular}s`, namespaced, shortNames } = names;
  const properties = {
    apiVersion: { type: 'string', description: 'The version of this schema.' },
    kind: { type: 'string', description: 'The kind of this object.' },
    metadata: { type: 'object' },
    spec,
    status,
  };
  // The round trip leaves plain JSON, without what the schema builder hangs on its values.
  const openAPIV3Schema = JSON.parse(
    JSON.stringify({ type: 'object', description, required: ['spec'], properties }),
  ) as JsonObject;
  const categories = apiVersion === CLUSTERNET_API ? ['clusternet'] : [];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: { kind, listKind: `${kind}List`, plural, singular, shortNames, categories },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          schema: { openAPIV3Schema },
          subresources: status && { status: {} },
        },
      ],
    },
  };
}

/** The hub's own kinds, as CustomResourceDefinitions. */
export function hubDefinitions(): KubeObject[] {
  return DEFINITIONS.map(toManifest);
}

/** Another project's kind, so a user may store a definition of it too. */
export function clusterProfileDefinition(): KubeObject {
  return toManifest({
    apiVersion: CLUSTER_PROFILE.apiVersion,
    kind: CLUSTER_PROFILE.kind,
    description: 'A Cluster, for tools that follow the Cluster Inventory API. It is read-only.',
    spec: clusterProfileSpec,
    status: clusterProfileStatus,
    namespaced: true,
  });
}
