import { objectKey, type ObjectKey, type Override, type OverrideSpec } from '@umbra/api';
import { collectionOf, type ObjectRecord } from '@umbra/apiserver';
import { groupKindOf, matchesLabelSelector } from '@umbra/kube';
import { versionInEffect, type ClusterInfo, type OverrideVersion } from '@umbra/placement';
import { KIND, type StoreView } from '../schema.js';
import { MultiMap } from './multimap.js';

export type OverrideNotes = { createdAt: number; versions: OverrideVersion[] };
export type OverrideRecord = ObjectRecord<Override>;

export type EffectiveOverride = OverrideVersion & {
  /** `Localization cluster-c1/small` */
  name: string;
  uid: string;
  record: OverrideRecord;
};

export function feedKeyOf({ feed }: OverrideSpec): ObjectKey | undefined {
  return feed && objectKey(groupKindOf(feed), feed.namespace, feed.name);
}

export function targets(
  { kind, metadata }: Override,
  { clusterAffinity = {} }: OverrideSpec,
  cluster: ClusterInfo,
): boolean {
  return kind === 'Localization'
    ? metadata.namespace === cluster.namespace
    : matchesLabelSelector(clusterAffinity, cluster.labels);
}

export const notesOf = (record: OverrideRecord): OverrideNotes => record.notes as OverrideNotes;

export function describeOverride({ kind, metadata: { namespace, name } }: Override): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** Differs whenever an override's spec has been written. */
export function overrideDigest(record: OverrideRecord): string {
  return `${record.object.metadata.uid}@${notesOf(record).versions.at(-1)?.at}`;
}

/** Those of `records` that apply to a template in a cluster, in the order of application. */
export function inEffect(
  records: Iterable<OverrideRecord>,
  { key, cluster, activeUpTo }: { key: ObjectKey; cluster: ClusterInfo; activeUpTo: () => number },
): EffectiveOverride[] {
  return [...records]
    .flatMap((record) => {
      const version = versionInEffect(notesOf(record).versions, activeUpTo());
      if (!version || feedKeyOf(version.spec) !== key || !targets(record.object, version.spec, cluster)) return [];
      return { ...version, name: describeOverride(record.object), uid: record.object.metadata.uid ?? '', record };
    })
    .sort(
      (a, b) =>
        (a.spec.priority ?? 500) - (b.spec.priority ?? 500) ||
        notesOf(a.record).createdAt - notesOf(b.record).createdAt ||
        (a.name < b.name ? -1 : 1),
    );
}

/** Localizations and Globalizations, by the template that they change. */
export class Overrides {
  readonly #records = new Map<string, OverrideRecord>();
  /** By template, and for Localizations by namespace too, so that one for each of many clusters costs each nothing. */
  readonly #byPlace = new MultiMap<string, OverrideRecord>();
  readonly #byTemplate = new MultiMap<ObjectKey, OverrideRecord>();

  constructor(records: StoreView) {
    for (const groupKind of [KIND.globalization, KIND.localization]) {
      for (const { key, value } of records.list<OverrideRecord>(collectionOf(groupKind))) this.set(key, value);
    }
  }

  all(): IterableIterator<OverrideRecord> {
    return this.#records.values();
  }

  /** All of a template's, or those in one namespace. */
  of(key: ObjectKey, namespace?: string): ReadonlySet<OverrideRecord> {
    return namespace === undefined ? this.#byTemplate.get(key) : this.#byPlace.get(`${key} ${namespace}`);
  }

  /** Gives the templates that are affected. */
  set(storedKey: string, record: OverrideRecord | undefined): ObjectKey[] {
    const affected = [...this.#index(this.#records.get(storedKey), 'delete'), ...this.#index(record, 'add')];
    if (record) this.#records.set(storedKey, record);
    else this.#records.delete(storedKey);
    return affected;
  }

  #index(record: OverrideRecord | undefined, operation: 'add' | 'delete'): ObjectKey[] {
    if (!record) return [];
    const keys = notesOf(record).versions.flatMap(({ spec }) => feedKeyOf(spec) ?? []);
    for (const key of keys) {
      this.#byTemplate[operation](key, record);
      this.#byPlace[operation](`${key} ${record.object.metadata.namespace ?? ''}`, record);
    }
    return keys;
  }
}
