export type Json = null | boolean | number | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json | undefined;
}

export type Labels = Record<string, string>;

export type OwnerReference = {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
};

export type ManagedFieldsEntry = {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: JsonObject;
  subresource?: string;
};

export type ObjectMeta = {
  name: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Labels;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  managedFields?: ManagedFieldsEntry[];
};

/** Any Kubernetes object. Objects are shared between caches and callers, so they are never changed in place. */
export interface KubeObject extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export type Condition = {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
};

export type LabelSelector = {
  matchLabels?: Labels;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
};

/** Who is calling. */
export type User = { name: string; groups: string[] };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The value at `path`, through own properties only. */
export function valueAt(root: Json | undefined, path: readonly string[]): Json | undefined {
  let value = root;
  for (const step of path) value = isJsonObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
  return value;
}

/** A copy of `root` with `value` at `path`, sharing all that is off the path. `undefined` removes the field. */
export function withValueAt<T extends JsonObject>(root: T, path: readonly string[], value: Json | undefined): T {
  const [step, ...rest] = path;
  if (step === undefined || valueAt(root, path) === value) return root;
  const child = valueAt(root, [step]);
  const next = rest.length === 0 ? value : withValueAt(isJsonObject(child) ? child : {}, rest, value);
  if (next !== undefined) return { ...root, [step]: next };
  const { [step]: removed, ...others } = root;
  return others as T;
}

/** Deep equality, in which key order does not count and an undefined field is an absent one. */
export function jsonEqual(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => jsonEqual(item, b[i]));
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  let fields = 0;
  for (const key of Object.keys(a)) {
    const member = a[key];
    if (member === undefined) continue;
    if (!Object.hasOwn(b, key) || !jsonEqual(member, b[key])) return false;
    fields++;
  }
  const others = Object.keys(b);
  return others.length === fields || others.filter((key) => b[key] !== undefined).length === fields;
}

/** `apps` for `apps/v1`, and the empty string for `v1`. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** Names a kind across its versions: `Deployment.apps`, or `ConfigMap` in the core group. */
export function groupKindOf(type: { apiVersion: string; kind: string }): string {
  const group = groupOf(type.apiVersion);
  return group === '' ? type.kind : `${type.kind}.${group}`;
}

/** Kubernetes' form of a time: RFC 3339, in whole seconds. */
export function timestamp(epochMs: number = Date.now()): string {
  return `${new Date(epochMs).toISOString().slice(0, 19)}Z`;
}

/** The objects in one document of a manifest: none if it is empty, and the items of a list. Throws if one lacks an identity. */
export function objectsIn(document: Json): KubeObject[] {
  if (document === null) return [];
  const [apiVersion, kind, name, items] = [['apiVersion'], ['kind'], ['metadata', 'name'], ['items']].map((path) =>
    valueAt(document, path),
  );
  if (typeof kind === 'string' && kind.endsWith('List') && name === undefined)
    return Array.isArray(items) ? items.flatMap(objectsIn) : [];
  if ([apiVersion, kind, name].every((field) => typeof field === 'string' && field !== ''))
    return [document as KubeObject];
  throw new Error(
    `every object needs an apiVersion, a kind and a name, and ${typeof kind === 'string' ? `a ${kind}` : 'one'} lacks that`,
  );
}
