import { ANNOTATION, CLUSTERNET_API, UMBRA_API } from '@umbra/api';
import { textAt, textsAt } from '@umbra/interpreter';
import {
  objectOrEmpty,
  valueAt,
  withValueAt,
  type Json,
  type JsonObject,
  type KubeObject,
  type Labels,
} from '@umbra/kube';

// Small manifests for scenarios. All that has a namespace is in `shop`.

export function manifest(apiVersion: string, kind: string, name: string, body: JsonObject = {}): KubeObject {
  return { apiVersion, kind, ...body, metadata: { name, namespace: 'shop', ...objectOrEmpty(body.metadata) } };
}

export function clusterScoped(apiVersion: string, kind: string, name: string, body: JsonObject = {}): KubeObject {
  return { apiVersion, kind, ...body, metadata: { name, ...objectOrEmpty(body.metadata) } };
}

export const labelled = (object: KubeObject, labels: Labels): KubeObject =>
  withValueAt(object, ['metadata', 'labels'], labels);

export const onRemove = (object: KubeObject, policy: 'Delete' | 'Keep'): KubeObject =>
  withValueAt(object, ['metadata', 'annotations', ANNOTATION.onRemove], policy);

export const configMap = (name: string, value = 'one'): KubeObject =>
  manifest('v1', 'ConfigMap', name, { data: { value } });

export const secret = (name: string, value = 'one'): KubeObject =>
  manifest('v1', 'Secret', name, { data: { value: btoa(value) } });

export const claim = (name: string): KubeObject =>
  manifest('v1', 'PersistentVolumeClaim', name, {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });

export type DeploymentOptions = { image?: string; replicas?: number; uses?: KubeObject[] };

/** `uses` are ConfigMaps and Secrets that its container takes variables from. */
export function deployment(
  name: string,
  { image = 'app:1', replicas = 1, uses = [] }: DeploymentOptions = {},
): KubeObject {
  const envFrom = uses.map(({ kind, metadata }) => ({
    [kind === 'Secret' ? 'secretRef' : 'configMapRef']: { name: metadata.name },
  }));
  const container = { name: 'main', image, envFrom, resources: { requests: { cpu: '1' } } };
  const template = { metadata: { labels: { app: name } }, spec: { containers: [container] } };
  return manifest('apps/v1', 'Deployment', name, {
    spec: { replicas, selector: { matchLabels: { app: name } }, template },
  });
}

export function job(name: string, options: DeploymentOptions = {}): KubeObject {
  const spec = {
    ...objectOrEmpty(valueAt(deployment(name, options), ['spec', 'template', 'spec'])),
    restartPolicy: 'Never',
  };
  return manifest('batch/v1', 'Job', name, { spec: { template: { spec } } });
}

export const annotated = (object: KubeObject, name: string, value: string): KubeObject =>
  withValueAt(object, ['metadata', 'annotations', name], value);

/** The value of a ConfigMap, or the image of a Deployment or a Job. */
export const contentOf = (object: KubeObject | undefined): string | undefined =>
  textAt(object, 'data.value') ?? textsAt(object, 'spec.template.spec.containers.*.image')[0];

export const feedOf = ({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): JsonObject => ({
  apiVersion,
  kind,
  name,
  namespace,
});

export const withLabels = (matchLabels: Labels): JsonObject => ({ kind: '*', labelSelector: { matchLabels } });

export const toClusters = (matchLabels: Labels): JsonObject => ({
  subscribers: [{ clusterAffinity: { matchLabels } }],
});

/** A feed is given as itself, or as the object that it names. It goes to every cluster, unless `spec` says otherwise. */
export function subscription(name: string, feeds: JsonObject[], spec: JsonObject = {}): KubeObject {
  const named = feeds.map((feed) => (feed.metadata ? feedOf(feed as KubeObject) : feed));
  return manifest(CLUSTERNET_API, 'Subscription', name, { spec: { ...toClusters({}), feeds: named, ...spec } });
}

export const delivery = (subscriptionName: string, clusterName: string): KubeObject =>
  manifest(UMBRA_API, 'Delivery', `${subscriptionName}.${clusterName}`);

export const revision = (subscriptionName: string, number: number): KubeObject =>
  manifest(UMBRA_API, 'Revision', `${subscriptionName}.${number}`);

export const cluster = (name: string): KubeObject => clusterScoped(UMBRA_API, 'Cluster', name);

/** The role `edit` in `shop`, in the clusters with these labels. */
export function grant(user: string, matchLabels: Labels, spec: JsonObject = {}): KubeObject {
  const rights = { role: 'edit', namespaces: ['shop'], clusterSelector: { matchLabels }, ...spec };
  return clusterScoped(UMBRA_API, 'Grant', user, { spec: { subjects: [{ kind: 'User', name: user }], ...rights } });
}

/** A merge patch of one template that applies at once, unless `spec` says otherwise. */
export function globalization(name: string, of: KubeObject, patch: Json, spec: JsonObject = {}): KubeObject {
  const overrides = [{ type: Array.isArray(patch) ? 'JSONPatch' : 'MergePatch', value: JSON.stringify(patch) }];
  return clusterScoped(CLUSTERNET_API, 'Globalization', name, {
    spec: { feed: feedOf(of), overridePolicy: 'ApplyNow', overrides, ...spec },
  });
}

export function localization(clusterName: string, ...rest: Parameters<typeof globalization>): KubeObject {
  const { metadata, ...content } = globalization(...rest);
  return { ...content, kind: 'Localization', metadata: { ...metadata, namespace: `cluster-${clusterName}` } };
}

/** A merge patch of one template for the clusters with these labels, unless `spec` says otherwise. */
export function override(
  name: string,
  of: KubeObject,
  patch: Json,
  matchLabels: Labels = {},
  spec: JsonObject = {},
): KubeObject {
  const { namespace, ...feed } = feedOf(of);
  const overrides = [{ type: 'MergePatch', value: JSON.stringify(patch) }];
  return manifest(UMBRA_API, 'Override', name, {
    spec: { feed, clusterSelector: { matchLabels }, overrides, ...spec },
  });
}
