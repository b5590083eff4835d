// Makes of Helm's output the objects that `helm install` would send.
import { ACCESS_NAME_PREFIX } from '@umbra/access';
import {
  ANNOTATION,
  describeKey,
  digestOf,
  HELM,
  HELM_CHART,
  helmDocuments,
  isKeptByHelm,
  keyOf,
  objectKey,
  type ObjectKey,
} from '@umbra/api';
import type { Hook, RenderedObject } from '@umbra/delivery';
import { traitsOf } from '@umbra/interpreter';
import {
  groupKindOf,
  messageOf,
  objectOrEmpty,
  objectsIn,
  parseYaml,
  withValueAt,
  type Json,
  type KubeObject,
  type Labels,
} from '@umbra/kube';

export type ManifestContext = {
  release: string;
  namespace: string;
  clusterScoped: string[];
  /** The keys, with no namespace, of what is in `crds/` folders. */
  definitions: ObjectKey[];
  force: boolean;
};

export type Manifest = RenderedObject & { object: KubeObject; size: number };

const MAX_OBJECTS = 2000;
/** What one message to an agent can carry. */
const MAX_OBJECT_CHARS = 2 * 2 ** 20;

const listIn = (text = ''): string[] => text.split(',').flatMap((item) => item.trim().toLowerCase() || []);

function hookOf({ metadata: { annotations = {} } }: KubeObject): Hook | undefined {
  if (annotations[HELM.hook] === undefined) return undefined;
  const deletePolicies = listIn(annotations[HELM.hookDeletePolicy]);
  const weight = annotations[HELM.hookWeight] ?? '';
  return {
    events: listIn(annotations[HELM.hook]),
    weight: /^[-+]?\d+$/.test(weight) ? Number(weight) : 0,
    deletePolicies: deletePolicies.length > 0 ? deletePolicies : ['before-hook-creation'],
  };
}

/** Templates leave many a field empty, which a create takes as absent, and an apply as a field to own. */
function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, item = null]) => (item === null ? [] : [[name, withoutNulls(item)]])),
  );
}

/** A cluster turns `stringData` into `data`, and only what is in `data` is ever masked or compared. */
function withData({ stringData, ...secret }: KubeObject): KubeObject {
  const encoded = Object.entries(objectOrEmpty(stringData)).map(([name, text]) => [
    name,
    typeof text === 'string' ? Buffer.from(text).toString('base64') : text,
  ]);
  return encoded.length === 0
    ? secret
    : { ...secret, data: { ...objectOrEmpty(secret.data), ...(Object.fromEntries(encoded) as Labels) } };
}

function toManifest(written: KubeObject, context: ManifestContext): Manifest {
  const { status, metadata, ...content } = written;
  const groupKind = groupKindOf(written);
  const { name, labels, annotations } = metadata;
  const namespace = context.clusterScoped.includes(groupKind) ? undefined : metadata.namespace || context.namespace;
  if (name.startsWith(ACCESS_NAME_PREFIX)) throw new Error(`names that start with ${ACCESS_NAME_PREFIX} are reserved`);
  if (groupKind === HELM_CHART) throw new Error('a chart may not render a HelmChart');
  if (typeof (namespace ?? '') !== 'string' || `${groupKind}${namespace}${name}`.includes('/'))
    throw new Error('a kind, a namespace and a name must be strings with no slash');
  let object = {
    ...content,
    metadata: { name, namespace, labels, annotations, finalizers: metadata.finalizers },
  } as KubeObject;
  // In a custom object, and in a definition's defaults, a null can mean something.
  object = /^[^.]+(\.(apps|batch|policy|autoscaling|(?!apiextensions)[a-z.]+\.k8s\.io))?$/.test(groupKind)
    ? (withoutNulls(object) as KubeObject)
    : { ...object, metadata: withoutNulls(object.metadata) as KubeObject['metadata'] };
  if (groupKind === 'Secret') object = withData(object);
  const isDefinition = context.definitions.includes(objectKey(groupKind, '', name)) || undefined;
  const hook = isDefinition ? undefined : hookOf(object);
  const mark = (part: string, key: string, value: string): void =>
    void (object = withValueAt(object, ['metadata', part, key], value));
  if (!isDefinition && !hook) {
    mark('labels', 'app.kubernetes.io/managed-by', 'Helm');
    mark('annotations', HELM.releaseName, context.release);
    mark('annotations', HELM.releaseNamespace, context.namespace);
    if (context.force && !traitsOf(groupKind).holdsData) mark('annotations', ANNOTATION.onChange, 'Recreate');
  }
  const text = JSON.stringify(object);
  if (text.length > MAX_OBJECT_CHARS)
    throw new Error(`${describeKey(keyOf(object))} is larger than the limit of 2 MiB`);
  const own = object.metadata.annotations?.[ANNOTATION.onRemove];
  const onRemove = isKeptByHelm(object) || own === 'Keep' ? 'Keep' : own === 'Delete' ? own : undefined;
  return {
    key: keyOf(object),
    apiVersion: object.apiVersion,
    digest: digestOf(text),
    isDefinition,
    hook,
    onRemove,
    object,
    size: text.length,
  };
}

export function readManifests(output: Uint8Array | string, context: ManifestContext): Manifest[] {
  const text = typeof output === 'string' ? output : new TextDecoder().decode(output);
  const manifests = new Map<ObjectKey, Manifest>();
  for (const document of helmDocuments(text)) {
    try {
      for (const manifest of objectsIn(parseYaml(document)).map((object) => toManifest(object, context))) {
        // Where a chart has one object both as a hook and not, Helm ends with the one that is not.
        if (!manifest.hook || !manifests.has(manifest.key)) manifests.set(manifest.key, manifest);
      }
    } catch (error) {
      throw new Error(`${/^# Source: (.*)/m.exec(document)?.[1] ?? 'a manifest'}: ${messageOf(error)}`, {
        cause: error,
      });
    }
    if (manifests.size > MAX_OBJECTS) throw new Error(`the chart renders more than ${MAX_OBJECTS} objects`);
  }
  return [...manifests.values()];
}
