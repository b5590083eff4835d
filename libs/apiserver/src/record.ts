import { groupKindOf, type Json, type JsonObject, type KubeObject, type User } from '@umbra/kube';

/** A store entry, parsed. Each write makes a new one, so its identity is a sound key for memoising. */
export interface Cached<T = unknown> {
  /** `<collection>/<rest>`. A collection's name has no slash. */
  readonly key: string;
  readonly value: T;
  readonly revision: number;
  /** The length of its JSON, if it came from the store. */
  readonly size?: number;
}

export interface CacheChange<T = unknown> {
  readonly key: string;
  readonly collection: string;
  readonly revision: number;
  readonly current: Cached<T> | undefined;
  readonly previous: Cached<T> | undefined;
}

/** What controllers have found out about an object. Writing it is not an author's write. */
export type Observed = {
  status?: JsonObject;
  /** Fields that every cluster agrees on. A read shows them where the author set none. */
  reflected?: { path: string[]; value: Json }[];
  /** Fleet totals, for table columns. */
  summary?: JsonObject;
};

/** The stored form of an API object. */
export type ObjectRecord<T extends KubeObject = KubeObject> = {
  /** As its authors wrote it, plus the server's metadata. It has no defaults or `resourceVersion`, and a `status` only if it is hub-only. */
  object: T;
  creator: User;
  /** Who last changed anything but the server's metadata, finalizers and owner references. */
  writer: User;
  /** When the writer made that change, in epoch milliseconds. */
  changedAt: number;
  /** The revision of the last author's write. Absent when that is the record's own. */
  authoredAt?: number;
  observed?: Observed;
  /** Kept for the kind's `admit`, and never shown. */
  notes?: JsonObject;
};

export const OBJECTS = 'objects:';

/** The collection that holds a kind, given as `groupKindOf` spells it. */
export function collectionOf(groupKind: string): string {
  return OBJECTS + groupKind;
}

/** The namespace of a cluster-scoped object is the empty string. */
export function recordKey(groupKind: string, namespace: string, name: string): string {
  return `${OBJECTS}${groupKind}/${namespace}/${name}`;
}

export function recordKeyOf(object: KubeObject): string {
  return recordKey(groupKindOf(object), object.metadata.namespace ?? '', object.metadata.name);
}
