import type { KubeObject } from '@umbra/kube';

export interface ObjectType {
  apiVersion: string;
  kind: string;
}

/** Objects of one kind. With no namespace, those of every namespace. */
export interface Collection extends ObjectType {
  namespace?: string;
}

/** One object. With no namespace, a namespaced kind is looked for in the client's. */
export interface Ref extends Collection {
  name: string;
}

/** An object as its author writes it. */
export interface Manifest extends ObjectType {
  metadata: { name?: string; generateName?: string; namespace?: string };
}

/** A reference to an object, or the object itself. */
export type Target = Ref | Manifest;

/** A pod, by reference or as an object. */
export type PodTarget = { name: string; namespace?: string } | Manifest;

export type Query = Record<string, string | number | boolean | string[] | undefined>;

export interface CallOptions {
  signal?: AbortSignal;
  headers?: Record<string, string | string[]>;
  /** How long the server may stay silent. The default is a minute, and no limit for a stream. */
  timeoutMs?: number;
}

export interface RequestOptions extends CallOptions {
  /** The default is GET. */
  method?: string;
  path: string;
  query?: Query;
  /** Sent as JSON, unless it is a string or bytes. */
  body?: unknown;
}

export interface OpenOptions {
  method: string;
  /** With its query. It follows the server's prefix exactly as given. */
  path: string;
  headers?: Record<string, string | string[] | number | undefined>;
  signal?: AbortSignal;
}

export interface GetOptions extends CallOptions {
  /** Such as `status` or `scale`. */
  subresource?: string;
}

export interface ListOptions extends CallOptions {
  labelSelector?: string;
  fieldSelector?: string;
  /** The most objects in one page. The default is 500. */
  limit?: number;
}

export interface WriteOptions extends GetOptions {
  fieldManager?: string;
  dryRun?: boolean;
  fieldValidation?: 'Strict' | 'Warn' | 'Ignore';
}

export interface PatchOptions extends WriteOptions {
  /** The default is `merge`. */
  type?: 'merge' | 'json' | 'strategic';
}

export interface ApplyOptions extends WriteOptions {
  fieldManager: string;
  /** Takes over fields that another manager owns. */
  force?: boolean;
}

export interface DeleteOptions extends CallOptions {
  /** Deletes only if the object still has this UID. */
  uid?: string;
  /** Deletes only if the object is still at this version. */
  resourceVersion?: string;
  propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
  gracePeriodSeconds?: number;
  dryRun?: boolean;
}

export interface WatchOptions extends ListOptions {
  /** Told of each failure that the watch goes on to retry. */
  onError?: (error: Error) => void;
  /** Lists again whenever a connection ends. A watch that only resumes may not notice that its server was restored. */
  relist?: boolean;
}

export interface ObjectList<T = KubeObject> {
  items: T[];
  resourceVersion: string;
}

/**
 * `RESYNC` starts a full listing, which arrives as `ADDED` events and ends with `SYNCED`. An object that was known
 * before and is not in the listing has been deleted. A second `RESYNC` can cut a listing short.
 */
export type WatchEvent<T = KubeObject> =
  { type: 'RESYNC' } | { type: 'SYNCED' } | { type: 'ADDED' | 'MODIFIED' | 'DELETED'; object: T };

export interface Resource {
  plural: string;
  namespaced: boolean;
}

export interface Scale extends KubeObject {
  spec: { replicas?: number };
  status: { replicas: number; selector?: string };
}

export interface LogOptions extends CallOptions {
  container?: string;
  follow?: boolean;
  previous?: boolean;
  timestamps?: boolean;
  tailLines?: number;
  sinceSeconds?: number;
  sinceTime?: Date;
}

export interface ExecOptions extends CallOptions {
  container?: string;
  stdin?: string | Uint8Array | AsyncIterable<string | Uint8Array>;
  /** Where output goes as it arrives. Without it, up to 16 MiB is kept for the result. It is not ended. */
  stdout?: NodeJS.WritableStream;
  stderr?: NodeJS.WritableStream;
  tty?: boolean;
  /** The terminal's size, and then each change to it. */
  sizes?: AsyncIterable<{ columns: number; rows: number }>;
  /** Throws at once if the server cannot tell the command that its input has ended, as before Kubernetes 1.30. */
  mustEndInput?: boolean;
}

export interface EachClusterOptions extends CallOptions {
  /** The default is every cluster that you can reach. */
  labelSelector?: string;
}

export type ClusterOutcome<T> = { cluster: string } & PromiseSettledResult<T>;

export interface ExecResult {
  exitCode: number;
  stdout: string;
  stderr: string;
}
