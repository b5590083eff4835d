import {
  arrayOrEmpty,
  isJsonObject,
  objectOrEmpty,
  withValueAt,
  type Json,
  type JsonObject,
  type KubeObject,
} from '@umbra/kube';
import { startCluster, startHub, until, type Cluster, type Hub } from '../harness/index.js';
import { hubOnlyDefinitions, widgetDefinition } from './manifests.js';
import { get, post, send, type Reply, type Request } from './wire.js';

/** `$NS` in a path or body stands for the case's own namespace. A function gets the replies so far, newest first. */
export type Step = Request | ((...replies: KubeObject[]) => Request);

export type Case = {
  name: string;
  steps: Step[];
  /** Dotted paths in which the hub differs on purpose, as docs/shadow-api.md lists. */
  except?: string[];
  /** The comparison ends at a real reply that matches, after which the two objects differ on purpose. */
  endsAt?: RegExp;
};

export type Pair = { hub: Hub; cluster: Cluster };

/** A real server gives a creator the defaults too. The hub stores none, so nobody owns them. */
export const OWNERSHIP = 'metadata.managedFields';

/** Admission plugins judge by one cluster's state, which a template is not checked against. */
const PLUGINS = 'ServiceAccount,Priority,DefaultTolerationSeconds,StorageObjectInUseProtection,TaintNodesByCondition';

export async function startPair(): Promise<Pair> {
  const apiServerFlags = [`--disable-admission-plugins=${PLUGINS}`];
  const [hub, cluster] = await Promise.all([startHub(), startCluster({ controllers: false, apiServerFlags })]);
  for (const { client } of [hub, cluster]) {
    for (const definition of [widgetDefinition, ...hubOnlyDefinitions]) {
      await client.create(definition);
      const path = `/apis/example.com/v1/${definition.metadata.name.split('.')[0]}`;
      await until(`${path} to be served`, async () => (await send(client, get(path))).code === 200);
    }
  }
  return { hub, cluster };
}

function comparableObject(object: JsonObject, except: string[]): JsonObject {
  const { uid, resourceVersion, creationTimestamp, deletionTimestamp, generation, managedFields, ...metadata } =
    objectOrEmpty(object.metadata);
  const owners = arrayOrEmpty(managedFields)
    .map(objectOrEmpty)
    .map(({ time, ...entry }) => {
      return [[entry.manager, entry.operation, entry.subresource].map((part) => JSON.stringify(part)).join(), entry];
    });
  const has = {
    uid: !!uid,
    resourceVersion: !!resourceVersion,
    created: !!creationTimestamp,
    deleted: !!deletionTimestamp,
  };
  // The hub counts generations for every kind, and Kubernetes only for those with a spec.
  const counted = ['Widget', 'Gadget', 'Gizmo', 'Deployment'].includes(object.kind as string) ? generation : undefined;
  // A template's status comes from the fleet.
  const status = /^(Scale|Namespace|Gadget|Gizmo|.*Review)$/.test(object.kind as string) ? object.status : undefined;
  const comparable = {
    ...object,
    status,
    metadata: { ...metadata, has, generation: counted, managedFields: Object.fromEntries(owners) as JsonObject },
  };
  return except.reduce((rest, path) => withValueAt(rest, path.split('.'), undefined), comparable);
}

/** A reply without what must differ between any two servers: identifiers, times and the wording of messages. */
export function comparable({ code, body, warnings }: Reply, except: string[] = []): Json {
  if (!isJsonObject(body)) return { code };
  if (body.kind === 'Status') {
    const causes = arrayOrEmpty(objectOrEmpty(body.details).causes).map(objectOrEmpty);
    const faults = [...new Set(causes.map(({ field, reason }) => JSON.stringify([field, reason])))].sort();
    return { code, status: body.status, reason: body.reason, causes: except.includes('causes') ? undefined : faults };
  }
  const items = body.items ?? body.rows;
  if (items === undefined) return { code, warnings, object: comparableObject(body, except) };
  // The hub adds a wide column of its own, and an age can tick between two replies.
  const columns = arrayOrEmpty(body.columnDefinitions).map(objectOrEmpty);
  const isCompared = (at: number): boolean => !columns[at]?.priority && columns[at]?.name !== 'Age';
  const listed = arrayOrEmpty(items)
    .map(objectOrEmpty)
    .map(({ kind, apiVersion, cells, ...item }) => {
      return cells ? arrayOrEmpty(cells).filter((_cell, at) => isCompared(at)) : comparableObject(item, except);
    });
  return {
    code,
    kind: body.kind,
    apiVersion: body.apiVersion,
    more: 'continue' in body.metadata && !!body.metadata.continue,
    listed,
  };
}

let namespaces = 0;

/** What each server made of the steps, in a namespace of their own. */
export async function runOnBoth(
  { hub, cluster }: Pair,
  { steps, except }: Omit<Case, 'name'>,
): Promise<{ hub: Json[]; real: Json[] }> {
  const name = `case-${++namespaces}`;
  const [onHub = [], real = []] = await Promise.all(
    [hub, cluster].map(async ({ client }) => {
      await send(client, post('/api/v1/namespaces', { metadata: { name } }));
      const replies: Reply[] = [];
      for (const step of steps) {
        const request = typeof step === 'function' ? step(...replies.map(({ body }) => body).reverse()) : step;
        replies.push(await send(client, JSON.parse(JSON.stringify(request).replaceAll('$NS', name)) as Request));
      }
      return replies.map((reply) => comparable(reply, except));
    }),
  );
  return { hub: onHub, real };
}
