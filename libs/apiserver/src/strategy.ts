import type { Column, Json, JsonObject, Kind, KubeObject, LabelSelector, RequestInfo, User } from '@umbra/kube';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Cached, ObjectRecord, Observed } from './record.js';

/** A caller whom the gate has let through. */
export interface Pass {
  user: User;
  /** Aborts when the caller's rights change or expire. A watch then ends. */
  signal: AbortSignal;
  /** Says in the audit log what an action did, which its URL does not tell. */
  audit?: (outcome: string) => void;
  /** Throws unless the caller may also make this request with another verb, as an apply that creates needs. */
  authorize: (verb: string) => void;
  /** Says how many bytes the request holds in memory now. Throws a 429 if the caller's budget has no room for them. */
  hold?: (bytes: number) => void;
  /** Runs a large request when it is the caller's turn, unless they have hung up by then. */
  inTurn?: (work: (rest: () => Promise<void>) => Promise<void>) => Promise<void>;
}

/**
 * Authenticates and authorises one request, or throws a `StatusError`. It runs before the body is read, and with the
 * cache in step with the store. `cluster` is the name or ID in a `/clusters/<cluster>/shadow` path.
 */
export type Gate = (request: FastifyRequest, reply: FastifyReply, info: RequestInfo, cluster?: string) => Promise<Pass>;

export interface Call extends Pass {
  /** To be awaited between the steps of long work, so that others are served. */
  rest?: () => Promise<void>;
  info: RequestInfo;
  kind: Kind;
  cluster: string | undefined;
  /** Whether it came under `/native`. */
  native?: boolean;
  query: URLSearchParams;
  /** Adds a `Warning` header to the reply. */
  warn(text: string): void;
}

/**
 * For a source whose records can want the same name. One of them has it only while the caller sees no other that wants
 * it, so a change to one record can rename another.
 */
export interface SharedNames {
  /** The collection of the stored objects, which always have their names. */
  stored: string;
  /** The name that a record of either collection wants, in any spelling that is the same for both. */
  nameOf(key: string): string;
  /** The records of both collections that want a name now. */
  claimants(name: string): Iterable<Cached>;
  isVisible(record: Cached): boolean;
}

/** A record, marked if it has the name that it wants. */
export type Named<T = unknown> = Cached<T> & { hasName?: boolean };

/** Where reads find objects. A list or watch merges all of a call's sources, and a get takes the first hit. */
export interface ReadSource<T = unknown> {
  /** The collection whose changes a watch follows. */
  collection: string;
  /** The records to list, when there is a quicker way to them than the whole collection. */
  candidates?(): Iterable<Cached>;
  /**
   * For a source that shows several objects for one stored record: a record for each of them, which is what the other
   * methods deal in. Each has a key of its own, which stays the same while the object lasts.
   */
  split?(stored: Cached): Cached<T>[];
  /** False if the record cannot match, for a source that can tell this for less than it costs to show the record. */
  mayMatch?(record: Cached<T>, selector: LabelSelector): boolean;
  /** May throw a `StatusError`, as for an ambiguous name. */
  find(namespace: string, name: string): Named<T> | undefined;
  /**
   * The record as this caller sees it, `resourceVersion` included, or nothing if they may not. Return the same
   * object for the same record, so that it is encoded once for all watchers.
   */
  show(record: Named<T>): KubeObject | undefined;
  sharedNames?: SharedNames;
  /** A collection in which a deletion can hide this source's records at a stroke. A watch then ends with 410. */
  restsOn?: string;
  /** A second name that a `metadata.name` field selector finds the record by. */
  alias?(record: Cached<T>): string | undefined;
  /** What table columns get beside the object. */
  summary?(record: Cached<T>): JsonObject | undefined;
  /**
   * For a source whose objects follow from another object: which one, in words that can follow "is". Such an object
   * cannot be changed, and a delete of it succeeds and does nothing.
   */
  derivation?(record: Cached<T>): string;
}

/** A valid write that is about to be stored. */
export interface Write {
  operation: 'create' | 'update' | 'delete';
  /** `status`, `scale` or `approval`. */
  subresource: string | undefined;
  kind: Kind;
  user: User;
  /** The authored form that would be stored; on delete, the one that is. */
  object: KubeObject;
  /** The status that a `status` or `approval` write would store. */
  status: JsonObject | undefined;
  previous: ObjectRecord | undefined;
  /** On a create, the metadata as the caller sent it, before the server set its own. */
  sentMetadata?: JsonObject;
  dryRun: boolean;
  warn(text: string): void;
}

export interface Admission {
  /** Stored in place of the write's object. */
  object?: KubeObject;
  /** Replaces the record's notes. */
  notes?: JsonObject;
  /** Replaces the record's status, in the same store write. */
  status?: JsonObject;
  /** Changes the reply to this one write, as to show a secret that is not stored. */
  reveal?(shown: KubeObject): KubeObject;
}

/** Gives the record that the caller's apply of a manifest would store, after every check, and stores nothing. */
export type Preview = (manifest: KubeObject, replace?: boolean) => Promise<{ key: string; record: ObjectRecord }>;

/** A POST to a subresource of one stored object. */
export interface Action {
  /** The key of the object's record. */
  key: string;
  /** The request's JSON body, which is empty if there was none. */
  options: JsonObject;
  dryRun: boolean;
}

/** What the hub adds to a kind. */
export interface Strategy {
  /** Even a small request of this kind can take long, and so waits for its caller's turn. */
  isCostly?: boolean;
  /** Only get, list and watch are served. */
  readOnly?: boolean;
  /** Subresources through which callers may write the status. On any other kind `/status` can only be read. */
  statusWriters?: ('status' | 'approval')[];
  /** The status shown until one has been observed. */
  initialStatus?(object: KubeObject): JsonObject | undefined;
  /** Whether `path` is one that clusters fill in, so that an update may not copy it from a read into the template. */
  reflects?(path: readonly string[]): boolean;
  /** Fields that a read shows beside those that clusters agree on. `reflects` must cover their paths. */
  derivedFields?(record: ObjectRecord): Observed['reflected'];
  /** Changes what a read shows of a record, by what has happened since it was stored. It is asked on every read. */
  amend?(shown: KubeObject, record: ObjectRecord): KubeObject;
  /** Gives the patch to run in place of the one that was sent, which has not been checked in any way yet. */
  rewritePatch?(type: 'json' | 'strategic', patch: Json, record: ObjectRecord): Json;
  /** Table columns after Name. Absent: the CRD's printer columns, or else Age. */
  columns?: Column[];
  /** Whether a change to this object may be one that its kind does not allow in place. */
  isReplaceable?(object: KubeObject): boolean;
  /** Runs on every write, dry runs and retries included. Refuses by throwing a `StatusError`. */
  admit?(write: Write): Admission | undefined | Promise<Admission | undefined>;
  /**
   * The object without the values that this user may not see, or the very same object if there are none. Every read
   * and every reply passes through it. An update is worked out on the masked object, so no patch can test or copy them.
   */
  mask?(object: KubeObject, user: User): KubeObject;
  /** Puts the values back into what an update has made of a masked object. Without it, such an update is refused. */
  unmask?(proposed: KubeObject, stored: KubeObject, user: User): KubeObject;
  /** Makes the kind a question: it can only be created, nothing is stored, and this gives the reply. */
  answer?(object: KubeObject, call: Call, preview: Preview): KubeObject | Promise<KubeObject>;
  /** The sources for a read. `stored` shows the kind's own records, and is the only source if this is absent. */
  sources?(call: Call, stored: ReadSource<ObjectRecord>): ReadSource[];
  /** Further subresources that can be read, by name. */
  views?: Record<string, (record: Cached<ObjectRecord>, call: Call) => Json | Promise<Json>>;
  /** Finds the record that a view is of, for a kind whose records are not stored as its objects. */
  findViewed?(namespace: string, name: string): Cached<ObjectRecord> | undefined;
  /** Further subresources that take a POST, by name. */
  actions?: Record<string, (action: Action, call: Call) => Promise<Json>>;
  /** Further subresources to list in discovery, whose routes are registered elsewhere. */
  advertised?: { name: string; kind: string; verbs: string[] }[];
}
