import type { HubState } from '@umbra/access';
import {
  ANNOTATION,
  boundName,
  LABEL,
  objectKey,
  parseBoundName,
  parseKey,
  type Binding,
  type ObjectKey,
} from '@umbra/api';
import {
  collectionOf,
  OBJECTS,
  type Cached,
  type Call,
  type Named,
  type ReadSource,
  type SharedNames,
} from '@umbra/apiserver';
import {
  BOUND,
  boundKey,
  concealer,
  KIND,
  parseReportKey,
  reportKey,
  REPORTS,
  storedKey,
  type BoundIndex,
  type DeliveryIndex,
  type IndexedCluster,
  type StoredBound,
  type StoredReport,
} from '@umbra/delivery';
import { conflict, type KubeObject, type User } from '@umbra/kube';
import { byName } from '@umbra/placement';
import { LRUCache } from 'lru-cache';
import { jobLabels, withTemplateUids } from './template-references.js';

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
    const objects = [...this.#bound.byRoot.get(root)].flatMap(
      (record) => this.#showBound(record, 'get', { qualified: true }) ?? [],
    );
    return objects.sort((a, b) => byName({ name: a.kind + a.metadata.name }, { name: b.kind + b.metadata.name }));
  }

  /** Bound resources beside the templates, as `<name>~<cluster>`. Under `/native`, a name that is unique stays bare. */
  besideTemplates({ kind, info, native }: Call): ReadSource<StoredBound> {
    const index = this.#index;
    const { groupKind } = kind;
    const isVisible = (record: Cached<StoredBound>): boolean => this.#visibleBinding(record, info.verb) !== undefined;
    const show = (record: Named<StoredBound>): KubeObject | undefined =>
      this.#showBound(record, info.verb, { qualified: !record.hasName, native });
    const leadsToBound = (key: ObjectKey): boolean => (native || !kind.namespaced) && !index.templates.get(key);
    const find = (namespace: string, name: string): Named<StoredBound> | undefined => {
      const parts = parseBoundName(name);
      const key = objectKey(groupKind, namespace, parts?.name ?? name);
      if (parts) return index.stored.get(boundKey(key, index.clusters.find(parts.cluster)?.uid ?? ''));
      const choices = leadsToBound(key) ? [...this.#bound.byKey.get(key)].filter(isVisible) : [];
      if (choices.length <= 1) return choices[0] && { ...choices[0], hasName: native };
      const names = choices.map((record) => show(record)?.metadata.name).sort();
      throw conflict(
        `${kind.plural} ${JSON.stringify(name)} is in ${names.length} clusters; name one of: ${names.slice(0, 50).join(', ')}`,
      );
    };
    const alias = (record: Cached<StoredBound>): string | undefined => {
      const { key } = parseReportKey(record.key);
      return leadsToBound(key) ? parseKey(key).name : undefined;
    };
    const source = {
      collection: BOUND + groupKind,
      // What a deleted Cluster reported is hidden at once, and swept later.
      restsOn: index.interpreters.mayBind(groupKind) ? collectionOf(KIND.cluster) : undefined,
      find,
      show,
    };
    return native ? { ...source, sharedNames: this.#sharedNames(groupKind, isVisible) } : { ...source, alias };
  }

  #sharedNames(groupKind: string, isVisible: (record: Cached<StoredBound>) => boolean): SharedNames {
    const [{ stored }, { byKey }] = [this.#index, this.#bound];
    return {
      stored: collectionOf(groupKind),
      nameOf: (key) => (key.startsWith(BOUND) ? parseReportKey(key).key : key.slice(OBJECTS.length)),
      *claimants(key) {
        const template = stored.get(storedKey(key));
        if (template) yield template;
        yield* byKey.get(key);
      },
      isVisible: (record) => !record.key.startsWith(BOUND) || isVisible(record as Cached<StoredBound>),
    };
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
        return own(record) && !isReported ? this.#showBound(record, info.verb, { qualified: false }) : undefined;
      },
    };
    return [reports, bindings];
  }

  #mayRead(key: ObjectKey, cluster: IndexedCluster, verb: string): boolean {
    return this.#state().rights.mayRead(this.#user, key, cluster, verb);
  }

  /** One with no namespace, such as a volume, is seen by whoever may read what it is bound to. */
  #visibleBinding(
    record: Cached<StoredBound>,
    verb: string,
  ): { binding: Binding; cluster: IndexedCluster } | undefined {
    const { key, clusterUid } = parseReportKey(record.key);
    const cluster = this.#index.clusters.get(clusterUid);
    if (!cluster) return undefined;
    const direct = this.#mayRead(key, cluster, verb);
    const binding = record.value.bindings.find(
      ({ parent }) => direct || (parseKey(key).namespace === '' && this.#mayRead(parent, cluster, 'get')),
    );
    return binding && { binding, cluster };
  }

  #showBound(
    record: Cached<StoredBound>,
    verb: string,
    { qualified, native }: { qualified: boolean; native?: boolean },
  ): KubeObject | undefined {
    const visible = this.#visibleBinding(record, verb);
    if (!visible) return undefined;
    const { root } = visible.binding;
    const uidOf = (root: ObjectKey): string => this.#index.templates.get(root)?.object.metadata.uid ?? '';
    const roots = native
      ? record.value.bindings.map(({ root }): [ObjectKey, string] => [root, uidOf(root)])
      : undefined;
    return this.#present(record, visible.cluster, { root, boundTo: uidOf(root), qualified, roots });
  }

  #present(
    { key, value, revision }: Stored,
    cluster: IndexedCluster,
    bound?: { root: ObjectKey; boundTo: string; qualified: boolean; roots: [ObjectKey, string][] | undefined },
  ): KubeObject | undefined {
    if (value.object === undefined) return undefined;
    const { lastContact } = cluster.status;
    const memoKey = `${key} ${revision} ${lastContact} ${bound?.boundTo} ${bound?.qualified} ${bound?.roots?.join()}`;
    let object = recent.get(memoKey);
    if (!object) {
      const text = value.object.toString();
      const parsed = JSON.parse(text) as KubeObject;
      const live = bound?.roots ? withTemplateUids(parsed, new Map(bound.roots)) : parsed;
      const { name, labels, annotations } = live.metadata;
      const metadata = {
        ...live.metadata,
        name: bound?.qualified ? boundName(name, cluster.name) : name,
        resourceVersion: String(revision),
        labels: {
          ...labels,
          ...(bound && jobLabels(parsed, bound.root, bound.boundTo)),
          [LABEL.cluster]: cluster.name,
          ...(bound && { [LABEL.boundTo]: bound.boundTo }),
        },
        annotations: lastContact ? { ...annotations, [ANNOTATION.staleSince]: lastContact } : annotations,
      };
      recent.set(memoKey, (object = { ...live, metadata }), { size: text.length });
    }
    return concealer(this.#state(), parseReportKey(key).key, this.#user)(object);
  }
}
