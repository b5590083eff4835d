import type { Cluster, ClusterStatus } from '@umbra/api';
import type { Cached, ObjectRecord } from '@umbra/apiserver';
import { jsonEqual } from '@umbra/kube';
import { taintsOf, type ClusterInfo } from '@umbra/placement';
import { tableOver, type Table } from './layered-map.js';

export type IndexedCluster = ClusterInfo & {
  record: Cached<ObjectRecord<Cluster>>;
  status: ClusterStatus;
  /** Since when its agent has not been Ready, in epoch milliseconds. */
  downSince: number | undefined;
  /** By an administrator of the hub, or by its own operator. */
  frozen: boolean;
};

function toCluster(record: Cached<ObjectRecord<Cluster>>): IndexedCluster {
  const { metadata, spec } = record.value.object;
  const { uid = '', name, labels = {}, creationTimestamp = '' } = metadata;
  const status = (record.value.observed?.status ?? {}) as ClusterStatus;
  const ready = status.conditions?.find(({ type }) => type === 'Ready');
  const downSince = ready?.status === 'True' ? undefined : Date.parse(ready?.lastTransitionTime ?? creationTimestamp);
  return {
    uid,
    name,
    labels,
    id: spec.clusterId ?? '',
    namespace: spec.namespace ?? '',
    taints: taintsOf(spec),
    drain: spec.drain,
    record,
    status,
    downSince,
    frozen: spec.frozen === true || status.frozen === true,
  };
}

export function isPlacedAlike(a: IndexedCluster | undefined, b: IndexedCluster | undefined): boolean {
  const facts = (cluster: IndexedCluster | undefined): Parameters<typeof jsonEqual>[0] =>
    cluster && [cluster.uid, cluster.labels, cluster.taints, cluster.drain ?? null, cluster.namespace, cluster.frozen];
  return jsonEqual(facts(a), facts(b));
}

export class Clusters {
  readonly #byUid: Table<string, IndexedCluster>;
  readonly #byName: Table<string, IndexedCluster>;
  readonly #byId: Table<string, IndexedCluster>;
  readonly #byNamespace: Table<string, IndexedCluster>;
  /** Rises whenever a cluster comes, goes or is relabelled. */
  version: number;

  constructor(base?: Clusters) {
    this.#byUid = tableOver(base && base.#byUid);
    this.#byName = tableOver(base && base.#byName);
    this.#byId = tableOver(base && base.#byId);
    this.#byNamespace = tableOver(base && base.#byNamespace);
    this.version = base?.version ?? 0;
  }

  get size(): number {
    return this.#byUid.size;
  }

  all(): IterableIterator<IndexedCluster> {
    return this.#byUid.values();
  }

  get(uid: string): IndexedCluster | undefined {
    return this.#byUid.get(uid);
  }

  /** No name has the form of an ID, so the two cannot be confused. */
  find(nameOrId: string): IndexedCluster | undefined {
    return this.#byName.get(nameOrId) ?? this.#byId.get(nameOrId);
  }

  /** The cluster whose Localizations are in a namespace. */
  inNamespace(namespace: string): IndexedCluster | undefined {
    return this.#byNamespace.get(namespace);
  }

  set(
    name: string,
    record: Cached<ObjectRecord<Cluster>> | undefined,
  ): { before?: IndexedCluster; after?: IndexedCluster } {
    const before = this.#byName.get(name);
    const after = record && toCluster(record);
    if (before) {
      this.#byName.delete(name);
      this.#byId.delete(before.id);
      if (this.#byNamespace.get(before.namespace) === before) this.#byNamespace.delete(before.namespace);
      if (before.uid !== after?.uid) this.#byUid.delete(before.uid);
    }
    if (after) {
      this.#byName.set(name, after);
      this.#byUid.set(after.uid, after);
      this.#byNamespace.set(after.namespace, after);
      if (after.id !== '') this.#byId.set(after.id, after);
    }
    if (!isPlacedAlike(before, after)) this.version++;
    return { before, after };
  }
}
