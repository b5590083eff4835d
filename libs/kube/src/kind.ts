import type { Column } from './column.js';
import type { NameRule } from './names.js';
import type { JsonObject, KubeObject } from './object.js';
import type { Schema } from './schema.js';
import type { StatusCause } from './status.js';

export type ScalePaths = { specReplicas: string[]; statusReplicas: string[]; selector?: string[] };

/** What sets a kind apart, beyond its schema. */
export type KindRules = {
  /** Absent: a DNS subdomain. */
  nameRule?: NameRule;
  /** Field selectors beyond name and namespace, each with its value in an object. */
  selectableFields?: Record<string, (object: KubeObject) => string>;
  scale?: ScalePaths;
  /** Turns an object of any version of the kind into this one. Absent: it is shown in the version it was written in. */
  convert?(object: KubeObject): KubeObject;
  /** The API version, in another group, that its objects are kept in. The two convert without loss. */
  storedAs?: string;
  /** A delete answers with the object, and not with a Status. */
  answersDeleteWithObject?: boolean;
  /** A finalizer that deletion adds, to hold the object until all that it contains has gone. */
  cleanupFinalizer?: string;
  /** One request may not delete them all. */
  noBulkDelete?: boolean;
  /** Turns write-only fields into their stored form. */
  normalize?(object: KubeObject): KubeObject;
  /** Gets well-typed objects, with their defaults. `previous` is absent on create. */
  validate?(object: KubeObject, previous: KubeObject | undefined): StatusCause[];
  /** The status of a kind that needs no cluster to have one. */
  ownStatus?(object: KubeObject): JsonObject;
  /** Table columns after Name. */
  columns?: Column[];
};

/** One served version of a kind. */
export type Kind = KindRules & {
  group: string;
  version: string;
  apiVersion: string;
  kind: string;
  /** As `groupKindOf` spells it. */
  groupKind: string;
  listKind: string;
  plural: string;
  singular: string;
  namespaced: boolean;
  shortNames: string[];
  categories: string[];
  /** Kubernetes' own, the hub's own, or defined by a CustomResourceDefinition template. */
  origin: 'builtin' | 'hub' | 'custom';
  schema: Schema;
  /** Whether it has a `/status` subresource. */
  hasStatus: boolean;
  /** The schema as its CustomResourceDefinition gives it. */
  openApiSchema?: JsonObject;
  deprecationWarning?: string;
  /** Its objects are for an operator that runs against the hub, and their status is stored as part of them. */
  hubOnly?: boolean;
  /** The cluster-scoped kind whose objects these only show in another form, each with the same name and UID. */
  viewOf?: string;
};
