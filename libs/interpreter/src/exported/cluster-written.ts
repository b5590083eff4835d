import type { Json, KubeObject } from '@umbra/kube';

/** A reason to believe that Kubernetes set a field which a person could have set too. */
export type Evidence =
  /** The manifest was read from a cluster, and had this value there. */
  | 'exported'
  /** The manifest has `managedFields`, and no manager owns the field. What is allocated or admitted has no owner. */
  | 'unowned'
  /** The same write brings the field at this path, which only Kubernetes sets. */
  | { beside: Path };

/** `*` is each item of a list. */
export type Path = readonly string[];

export type WrittenField = {
  path: Path;
  /** Any one is enough. Absent: no person sets this field. */
  evidence?: Evidence[];
  /** Narrows the rule to some values, or to some objects. */
  only?(value: Json, object: KubeObject): boolean;
};

/** What Kubernetes itself writes to an object of one kind, outside its status, that is true of one cluster only. */
export type ClusterWritten = {
  /** One that ends in a slash is every finalizer with that prefix. */
  finalizers?: string[];
  fields?: WrittenField[];
};

export const annotation = (key: string): Path => ['metadata', 'annotations', key];

/** Annotations that no person sets. */
export const annotations = (...keys: string[]): WrittenField[] => keys.map((key) => ({ path: annotation(key) }));
