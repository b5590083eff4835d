import {
  collectionOf,
  recordKey,
  type Cached,
  type ObjectRecord,
  type ReadSource,
  type WatchCache,
} from '@umbra/apiserver';
import { matchesLabelSelector, type KubeObject, type LabelSelector } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import { historyOf, unpack, type FormerVersion, type PackedVersions } from './notes.js';
import { HASH_LABELS, MAX_PREFIX_LENGTH, podLabelsOf, prefixOf, showCurrent, showFormer } from './objects.js';
import { HASH_LENGTH, podTemplateOf } from './pod-template.js';

type Workload = Cached<ObjectRecord>;
/** What a request names. The empty string stands for any. */
type Scope = { namespace: string; name: string };
type Version = { workload: Workload; id: number };

// Nothing that is derived is kept for long. These caches need only span one workload's turn in a list, or the two sides
// of one change while all its watchers hear of it.
const unpacked = new LRUCache<PackedVersions, FormerVersion[]>({ max: 4, memoMethod: (packed) => unpack(packed) });
const shown = new LRUCache<Workload, Map<number, KubeObject | undefined>>({ max: 4, memoMethod: () => new Map() });

/** Nothing for the current version. */
function formerOf({ workload, id }: Version): FormerVersion | undefined {
  const { former } = historyOf(workload.value);
  return former?.ids.includes(id) ? unpacked.memo(former).find((version) => version.id === id) : undefined;
}

function show({ value: version }: Cached<Version>): KubeObject | undefined {
  const { workload, id } = version;
  const known = shown.memo(workload);
  if (!known.has(id)) {
    const former = formerOf(version);
    known.set(id, former ? showFormer(workload, former) : showCurrent(workload));
  }
  return known.get(id);
}

function versionsOf(workload: Workload): Cached<Version>[] {
  const { current, former } = historyOf(workload.value);
  const { revision, key, value } = workload;
  // The UID is in the key, so that a watch tells a workload from an earlier one of the same name.
  const prefix = `${key}/${value.object.metadata.uid}/`;
  const ids = [...(former?.ids ?? []), ...(current ? [current.id] : [])];
  return ids.map((id) => ({ key: prefix + String(id).padStart(10, '0'), revision, value: { workload, id } }));
}

/** kubectl and Helm list a whole namespace by one workload's selector, so most versions need never be shown. */
function mayMatch({ value: version }: Cached<Version>, selector: LabelSelector): boolean {
  const { object } = version.workload.value;
  const hashLabel = HASH_LABELS[object.kind] ?? '';
  if (
    selector.matchLabels?.[hashLabel] !== undefined ||
    selector.matchExpressions?.some(({ key }) => key === hashLabel)
  )
    return true;
  return matchesLabelSelector(selector, podLabelsOf(formerOf(version)?.template ?? podTemplateOf(object)));
}

/**
 * Whether a request could be for any version of this workload. `kubectl delete --all` makes a list by name for each object
 * that it deletes, so such a list must not show every version in the namespace.
 */
function concerns({ namespace, name }: Scope, { value: { object } }: Workload): boolean {
  return (
    (namespace === '' || namespace === object.metadata.namespace) &&
    (name === '' || name.slice(0, -HASH_LENGTH - 1) === prefixOf(object.metadata.name))
  );
}

/** The versions of one kind of workload. */
export function historySource(
  stored: Pick<WatchCache, 'get' | 'list'>,
  groupKind: string,
  scope: Scope,
): ReadSource<Version> {
  const collection = collectionOf(groupKind);

  /** The workloads that a version of this name could belong to. */
  function ownersOf(namespace: string, name: string): Workload[] {
    const prefix = name.slice(0, -HASH_LENGTH - 1);
    // A prefix of the full length may be a longer name that was cut short.
    return prefix.length < MAX_PREFIX_LENGTH
      ? [stored.get<ObjectRecord>(recordKey(groupKind, namespace, prefix)) ?? []].flat()
      : [...stored.list<ObjectRecord>(collection)].filter((workload) => concerns({ namespace, name }, workload));
  }

  return {
    collection,
    split: (record) => (concerns(scope, record as Workload) ? versionsOf(record as Workload) : []),
    find: (namespace, name) =>
      ownersOf(namespace, name)
        .flatMap(versionsOf)
        .find((version) => show(version)?.metadata.name === name),
    mayMatch,
    show,
    summary: ({ value: { workload, id } }) => ({
      clusters: historyOf(workload.value).current?.id === id ? workload.value.observed?.summary?.clusters : undefined,
    }),
    derivation: ({ value: { workload } }) =>
      `part of the history of ${workload.value.object.kind} ${workload.value.object.metadata.name}`,
  };
}
