import type { HubState } from '@umbra/access';
import { ANNOTATION, boundName, LABEL, objectKey, parseBoundName, parseKey, type ObjectKey } from '@umbra/api';
import type { Cached, Call, ReadSource } from '@umbra/apiserver';
import {
  BOUND,
  boundKey,
  concealer,
  parseReportKey,
  reportKey,
  REPORTS,
  type BoundIndex,
  type DeliveryIndex,
  type IndexedCluster,
  type StoredBound,
  type StoredReport,
} from '@umbra/delivery';
import { conflict, type KubeObject, type User } from '@umbra/kube';
import { byName } from '@umbra/placement';
import { LRUCache } from 'lru-cache';

type Stored = Cached<StoredReport | StoredBound>;

/** So that an event is parsed and encoded once for all its watchers. */
const recent = new LRUCache<string, KubeObject>({ max: 1000, maxSize: 8 * 1024 * 1024 });

/** What clusters have reported, as one caller may see it. */
export class Reported {
  readonly #state: () => HubState;
  readonly #index: DeliveryIndex;
  readonly #bound: BoundIndex;
  readonly #user: User;

  constructor({ state, bound }: { state: () => HubState; bound: BoundIndex }, user: User) {
    this.#state = state;
    this.#index = state().index;
    this.#bound = bound;
    this.#user = user;
  }

  /** A template's copies, in order of cluster. */
  reportsOf(key: ObjectKey): KubeObject[] {
    const index = this.#index;
    const uids = new Set([...index.ledgers.holding(key)].flatMap((sourceId) => index.ledgers.clusters(sourceId)));
    const clusters = [...uids].flatMap((uid) => index.clusters.get(uid) ?? []).sort(byName);
    return clusters.flatMap((cluster) => {
      const record = index.stored.get<StoredReport>(reportKey(key, cluster.uid));
      return (record && this.#mayRead(key, cluster, 'get') && this.#present(record, cluster)) || [];
    });
  }

  boundTo(root: ObjectKey): KubeObject[] {
    const objects = [...this.#bound.byRoot.get(root)].flatMap((record) => this.#showBound(record, 'get', true) ?? []);
    return objects.sort((a, b) => byName({ name: a.kind + a.metadata.name }, { name: b.kind + b.metadata.name }));
  }

  /** Bound resources beside the templates, as `<name>~<cluster>`. */
  besideTemplates({ kind, info }: Call): ReadSource<StoredBound> {
    const index = this.#index;
    const show = (record: Cached<StoredBound>): KubeObject | undefined => this.#showBound(record, info.verb, true);
    const isBare = (name: string): boolean =>
      !kind.namespaced && !index.templates.get(objectKey(kind.groupKind, '', name));
    const find = (namespace: string, name: string): Cached<StoredBound> | undefined => {
      const parts = parseBoundName(name);
      if (parts)
        return index.stored.get(
          boundKey(objectKey(kind.groupKind, namespace, parts.name), index.clusters.find(parts.cluster)?.uid ?? ''),
        );
      const choices = isBare(name) ? [...this.#bound.byKey.get(objectKey(kind.groupKind, '', name))].filter(show) : [];
      if (choices.length <= 1) return choices[0];
      const names = choices.map((record) => show(record)?.metadata.name).sort();
      throw conflict(
        `${kind.plural} ${JSON.stringify(name)} is in ${names.length} clusters; name one of: ${names.slice(0, 50).join(', ')}`,
      );
    };
    const alias = (record: Cached<StoredBound>): string | undefined => {
      const { name } = parseKey(parseReportKey(record.key).key);
      return isBare(name) ? name : undefined;
    };
    return { collection: BOUND + kind.groupKind, find, show, alias };
  }

  /** One cluster's reports and bound resources, under their real names. */
  inCluster({ kind, info }: Call, cluster: IndexedCluster): ReadSource[] {
    const index = this.#index;
    const own = (record: Stored): boolean => record.key.endsWith(`/${cluster.uid}`);
    const keyOf = (namespace: string, name: string): ObjectKey => objectKey(kind.groupKind, namespace, name);
    const reports: ReadSource<StoredReport> = {
      collection: REPORTS + kind.groupKind,
      candidates: () =>
        [...index.ledgers.keysFor(cluster.uid)].flatMap(
          (key) =>
            (key.startsWith(`${kind.groupKind}/`) && index.stored.get<StoredReport>(reportKey(key, cluster.uid))) || [],
        ),
      find: (namespace, name) => index.stored.get(reportKey(keyOf(namespace, name), cluster.uid)),
      show: (record) =>
        own(record) && this.#mayRead(parseReportKey(record.key).key, cluster, info.verb)
          ? this.#present(record, index.clusters.get(cluster.uid) ?? cluster)
          : undefined,
    };
    const bindings: ReadSource<StoredBound> = {
      collection: BOUND + kind.groupKind,
      candidates: () =>
        [...this.#bound.byCluster.get(cluster.uid)].filter(({ key }) => key.startsWith(`${BOUND}${kind.groupKind}/`)),
      find: (namespace, name) => index.stored.get(boundKey(keyOf(namespace, name), cluster.uid)),
      show: (record) => {
        const isReported =
          own(record) &&
          index.stored.get<StoredReport>(reportKey(parseReportKey(record.key).key, cluster.uid))?.value.object !==
            undefined;
        return own(record) && !isReported ? this.#showBound(record, info.verb, false) : undefined;
      },
    };
    return [reports, bindings];
  }

  #mayRead(key: ObjectKey, cluster: IndexedCluster, verb: string): boolean {
    return this.#state().rights.mayRead(this.#user, key, cluster, verb);
  }

  /** One with no namespace, such as a volume, is seen by whoever may read what it is bound to. */
  #showBound(record: Cached<StoredBound>, verb: string, qualified: boolean): KubeObject | undefined {
    const index = this.#index;
    const { key, clusterUid } = parseReportKey(record.key);
    const cluster = index.clusters.get(clusterUid);
    if (!cluster) return undefined;
    const direct = this.#mayRead(key, cluster, verb);
    const binding = record.value.bindings.find(
      ({ parent }) => direct || (parseKey(key).namespace === '' && this.#mayRead(parent, cluster, 'get')),
    );
    return (
      binding &&
      this.#present(record, cluster, {
        boundTo: index.templates.get(binding.root)?.object.metadata.uid ?? '',
        qualified,
      })
    );
  }

  #present(
    { key, value, revision }: Stored,
    cluster: IndexedCluster,
    bound?: { boundTo: string; qualified: boolean },
  ): KubeObject | undefined {
    if (value.object === undefined) return undefined;
    const { lastContact } = cluster.status;
    const memoKey = `${key} ${revision} ${lastContact} ${bound?.boundTo} ${bound?.qualified}`;
    let object = recent.get(memoKey);
    if (!object) {
      const live = JSON.parse(value.object) as KubeObject;
      const { name, labels, annotations } = live.metadata;
      const metadata = {
        ...live.metadata,
        name: bound?.qualified ? boundName(name, cluster.name) : name,
        resourceVersion: String(revision),
        labels: { ...labels, [LABEL.cluster]: cluster.name, ...(bound && { [LABEL.boundTo]: bound.boundTo }) },
        annotations: lastContact ? { ...annotations, [ANNOTATION.staleSince]: lastContact } : annotations,
      };
      recent.set(memoKey, (object = { ...live, metadata }), { size: value.object.length });
    }
    return concealer(this.#state(), parseReportKey(key).key, this.#user)(object);
  }
}
