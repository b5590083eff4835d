import { CLUSTERNET_API, UMBRA_API } from '@umbra/api';
import type { Client, Target } from '@umbra/client';
import { hasCode, valueAt, type JsonObject, type KubeObject, type Labels } from '@umbra/kube';
import type { Access, Hub } from './hub.js';
import { BUSYBOX_IMAGE } from './image.js';
import { conditionOf } from './readiness.js';
import { until } from './until.js';

export function manifest(apiVersion: string, kind: string, path: string, body: JsonObject = {}): KubeObject {
  const [name = '', namespace] = path.split('/').reverse();
  return { apiVersion, kind, ...body, metadata: { name, namespace, ...(body.metadata as JsonObject | undefined) } };
}

export const namespace = (name: string): KubeObject => manifest('v1', 'Namespace', name);

/** `path` is `namespace/name` here and below. */
export const configMap = (path: string, data: Labels = { key: 'value' }, metadata: JsonObject = {}): KubeObject =>
  manifest('v1', 'ConfigMap', path, { data, metadata });

export const CLAIM_SPEC = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };

export const claim = (path: string, metadata: JsonObject = {}): KubeObject =>
  manifest('v1', 'PersistentVolumeClaim', path, { spec: CLAIM_SPEC, metadata });

export type WorkloadOptions = {
  replicas?: number;
  script?: string;
  container?: JsonObject;
  pod?: JsonObject;
  spec?: JsonObject;
};

export function podTemplate(
  app: string,
  { script = 'echo ready; exec sleep 100000', container, pod }: WorkloadOptions = {},
): JsonObject {
  const containers = [{ name: 'main', image: BUSYBOX_IMAGE, command: ['sh', '-c', script], ...container }];
  return { metadata: { labels: { app } }, spec: { terminationGracePeriodSeconds: 0, containers, ...pod } };
}

export function workload(kind: string, path: string, options: WorkloadOptions = {}): KubeObject {
  const app = path.split('/').at(-1) ?? '';
  const replicas = kind === 'DaemonSet' ? undefined : (options.replicas ?? 1);
  return manifest('apps/v1', kind, path, {
    spec: { replicas, selector: { matchLabels: { app } }, template: podTemplate(app, options), ...options.spec },
  });
}

export const deployment = (path: string, options?: WorkloadOptions): KubeObject =>
  workload('Deployment', path, options);

export const feedOf = ({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): JsonObject => ({
  apiVersion,
  kind,
  name,
  namespace,
});

/** A feed is given as itself, or as the object that it names. */
export function subscription(path: string, feeds: JsonObject[], spec: JsonObject = {}): KubeObject {
  const named = feeds.map((feed) => (feed.metadata ? feedOf(feed as KubeObject) : feed));
  return manifest(CLUSTERNET_API, 'Subscription', path, {
    spec: { subscribers: [{ clusterAffinity: {} }], feeds: named, ...spec },
  });
}

export const inClusters = (...names: string[]): JsonObject => ({
  subscribers: [
    {
      clusterAffinity: {
        matchExpressions: [{ key: 'clusters.clusternet.io/cluster-name', operator: 'In', values: names }],
      },
    },
  ],
});

export const grant = (name: string, user: string, spec: JsonObject): KubeObject =>
  manifest(UMBRA_API, 'Grant', name, { spec: { subjects: [{ kind: 'User', name: user }], ...spec } });

export async function applyAll({ client }: { client: Client }, ...objects: KubeObject[]): Promise<void> {
  for (const object of objects) await client.apply(object, { fieldManager: 'test', force: true });
}

/** The object, or nothing if it is not there. */
export function find({ client }: { client: Client }, target: Target): Promise<KubeObject | undefined> {
  return client.get(target).catch((error: unknown) => {
    if (!hasCode(error, 404)) throw error;
    return undefined;
  });
}

export async function mintToken(hub: Hub, spec: JsonObject): Promise<string> {
  const created = await hub.client.create({
    apiVersion: UMBRA_API,
    kind: 'Token',
    metadata: { generateName: 'test-' },
    spec,
  });
  return valueAt(created, ['status', 'token']) as string;
}

export async function logIn(hub: Hub, name: string, groups: string[] = []): Promise<Access & { token: string }> {
  const token = await mintToken(hub, { user: { name, groups } });
  return { ...hub.withToken(token), token };
}

/** Waits for a condition of the object's latest generation to be True or, if one is given, to have that reason. */
export function reaches(
  { client }: { client: Client },
  target: KubeObject,
  type: string,
  reason?: string,
): Promise<KubeObject> {
  return until(`${target.kind} ${target.metadata.name} to be ${type} ${reason ?? ''}`, async () => {
    const object = await client.get(target);
    const condition = conditionOf(object, type);
    const current =
      (valueAt(object, ['status', 'observedGeneration']) ?? object.metadata.generation) === object.metadata.generation;
    if (current && (reason ? condition?.reason === reason : condition?.status === 'True')) return object;
    throw new Error(JSON.stringify(valueAt(object, ['status', 'conditions'])));
  });
}
