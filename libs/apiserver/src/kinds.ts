import { isHubOnly } from '@umbra/api';
import { builtinKinds, invalidValue, kindsOfCrd, type Kind, type KubeObject, type StatusCause } from '@umbra/kube';
import type { WatchCache } from './cache/watch-cache.js';
import { collectionOf, type Cached, type ObjectRecord } from './record.js';

export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';
export const NAMESPACE = 'Namespace';
/** The group of Clusternet's spelling of the shadow API. */
export const SHADOW_GROUP = 'shadow';

type Index = {
  all: readonly Kind[];
  byType: Map<string, Kind>;
  /** The versions of each `<group>/<plural>`, the preferred first. */
  byResource: Map<string, Kind[]>;
  byGroupKind: Map<string, Kind>;
};

const compile = (definition: KubeObject): Kind[] =>
  kindsOfCrd(definition).map((kind) => ({ ...kind, hubOnly: isHubOnly(definition) }));

/** Every kind that is served: Kubernetes' own, the hub's, and those whose definition is stored as a template. */
export class Kinds {
  readonly #cache: WatchCache;
  readonly #fixed: readonly Kind[];
  readonly #yielding: readonly Kind[];
  readonly #compiled = new WeakMap<Cached, Kind[]>();
  #current: Index | undefined;

  /** Each of `yielding` is served only while no stored definition has its names. */
  constructor(cache: WatchCache, ownKinds: readonly Kind[], yielding: readonly Kind[] = []) {
    this.#yielding = yielding;
    this.#cache = cache;
    this.#fixed = [...builtinKinds(), ...ownKinds];
    const definitions = collectionOf(CRD);
    cache.onChange(({ collection, previous, current }) => {
      if (collection !== definitions) return;
      this.#current = undefined;
      // A write that leaves the spec alone, such as a report of its status, must not end watches of the kind.
      const [was, now] = [previous, current].map((record) => (record?.value as ObjectRecord | undefined)?.object);
      const isSame =
        was?.metadata.uid === now?.metadata.uid &&
        was?.metadata.generation === now?.metadata.generation &&
        isHubOnly(was) === isHubOnly(now);
      const compiled = previous && isSame && this.#compiled.get(previous);
      if (compiled && current) this.#compiled.set(current, compiled);
    });
  }

  /** The same array until a definition changes. */
  all(): readonly Kind[] {
    return this.#index().all;
  }

  byType(apiVersion: string, kind: string): Kind | undefined {
    return this.#index().byType.get(`${apiVersion}/${kind}`);
  }

  /** The preferred version. */
  byGroupKind(groupKind: string): Kind | undefined {
    return this.#index().byGroupKind.get(groupKind);
  }

  /** The preferred version, unless one is named. */
  byResource(group: string, plural: string, version?: string): Kind | undefined {
    const versions = this.#index().byResource.get(`${group}/${plural}`);
    return version === undefined ? versions?.[0] : versions?.find((kind) => kind.version === version);
  }

  /** Why a valid definition cannot be served beside the kinds that already are. */
  clashes(crd: KubeObject): StatusCause[] {
    return kindsOfCrd(crd)
      .slice(0, 1)
      .flatMap(({ group, plural, kind, groupKind }) => {
        if (this.#fixed.some((other) => other.group === group && (other.plural === plural || other.kind === kind))) {
          return [invalidValue('spec.names', kind, 'the hub serves this kind itself')];
        }
        const rival = this.byGroupKind(groupKind);
        return rival?.origin === 'custom' && rival.plural !== plural
          ? [invalidValue('spec.names.kind', kind, `is in use by ${rival.plural}.${group}`)]
          : [];
      });
  }

  #index(): Index {
    return (this.#current ??= this.#build());
  }

  #build(): Index {
    const age = ({ value }: Cached<ObjectRecord>): string =>
      `${value.object.metadata.creationTimestamp} ${value.object.metadata.name}`;
    const definitions = [...this.#cache.list<ObjectRecord>(collectionOf(CRD))].sort((a, b) =>
      age(a) < age(b) ? -1 : 1,
    );
    const custom = definitions.flatMap((record) => {
      const kinds = this.#compiled.get(record) ?? compile(record.value.object);
      this.#compiled.set(record, kinds);
      return kinds;
    });

    const all: Kind[] = [];
    const index: Index = { all, byType: new Map(), byResource: new Map(), byGroupKind: new Map() };
    for (const kind of [...this.#fixed, ...custom, ...this.#yielding]) {
      const resource = `${kind.group}/${kind.plural}`;
      const versions = index.byResource.get(resource) ?? [];
      const first = versions[0] ?? index.byGroupKind.get(kind.groupKind) ?? kind;
      // Two clashing definitions can be admitted at the same moment. The older is served.
      if (first.origin !== kind.origin || first.plural !== kind.plural) continue;
      all.push(kind);
      index.byType.set(`${kind.apiVersion}/${kind.kind}`, kind);
      index.byResource.set(resource, [...versions, kind]);
      index.byGroupKind.set(kind.groupKind, first);
    }
    return index;
  }
}
