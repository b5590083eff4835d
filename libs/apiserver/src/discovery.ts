import { compareVersions, type JsonObject, type Kind } from '@umbra/kube';
import type { Strategy } from './strategy.js';
import { verbsOf } from './rest/verbs.js';

type Type = { group: string; version: string; kind: string };
type Subresource = { name: string; type: Type; verbs: string[] };

export type Resource = { kind: Kind; verbs: string[]; subresources: Subresource[] };

/** What is served, by group and then by version, the preferred first. */
export type Catalogue = Map<string, Map<string, Resource[]>>;

const SCALE: Type = { group: 'autoscaling', version: 'v1', kind: 'Scale' };

function resourceOf(kind: Kind, strategy: Strategy, inCluster: boolean): Resource | undefined {
  const all = verbsOf(kind, strategy, inCluster);
  const own: Type = { group: kind.group, version: kind.version, kind: kind.kind };
  const served = [...all]
    .filter(([name, verbs]) => name !== '' && (name !== 'status' || kind.hasStatus || verbs.length > 1))
    .map(([name, verbs]) => ({ name, type: name === 'scale' ? SCALE : own, verbs }));
  const elsewhere = (inCluster ? [] : (strategy.advertised ?? [])).map(({ name, kind, verbs }) => ({
    name,
    type: { ...own, kind },
    verbs,
  }));
  const verbs = all.get('');
  return verbs && { kind, verbs, subresources: [...served, ...elsewhere] };
}

export function catalogueOf(kinds: readonly Kind[], strategy: (kind: Kind) => Strategy, inCluster: boolean): Catalogue {
  const catalogue: Catalogue = new Map(kinds.map(({ group }) => [group, new Map<string, Resource[]>()]));
  for (const kind of kinds.toSorted((a, b) => compareVersions(a.version, b.version))) {
    const versions = catalogue.get(kind.group);
    const resource = resourceOf(kind, strategy(kind), inCluster);
    if (resource) versions?.set(kind.version, [...(versions.get(kind.version) ?? []), resource]);
  }
  return new Map([...catalogue].filter(([, versions]) => versions.size > 0));
}

const unlessEmpty = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);

export function apiGroup(name: string, versions: Iterable<string>): JsonObject {
  const listed = [...versions].map((version) => ({ groupVersion: `${name}/${version}`, version }));
  return { name, versions: listed, preferredVersion: listed[0] };
}

export function apiResourceList(groupVersion: string, resources: Resource[]): JsonObject {
  const listed = resources.flatMap(({ kind, verbs, subresources }): JsonObject[] => {
    const { plural, namespaced } = kind;
    const [shortNames, categories] = [unlessEmpty(kind.shortNames), unlessEmpty(kind.categories)];
    return [
      { name: plural, singularName: kind.singular, namespaced, kind: kind.kind, verbs, shortNames, categories },
      ...subresources.map(({ name, type, verbs }) => {
        return {
          name: `${plural}/${name}`,
          singularName: '',
          namespaced,
          ...(type === SCALE ? type : { kind: type.kind }),
          verbs,
        };
      }),
    ];
  });
  return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion, resources: listed };
}

export function aggregatedDiscovery(groups: [string, Map<string, Resource[]>][]): JsonObject {
  const describe = ({ kind, verbs, subresources }: Resource): JsonObject => ({
    resource: kind.plural,
    responseKind: { group: kind.group, version: kind.version, kind: kind.kind },
    scope: kind.namespaced ? 'Namespaced' : 'Cluster',
    singularResource: kind.singular,
    verbs,
    shortNames: unlessEmpty(kind.shortNames),
    categories: unlessEmpty(kind.categories),
    subresources: subresources.map(({ name, type, verbs }) => ({ subresource: name, responseKind: type, verbs })),
  });
  const items = groups.map(([name, versions]) => ({
    metadata: { name: name || undefined },
    versions: [...versions].map(([version, resources]) => ({
      version,
      resources: resources.map(describe),
      freshness: 'Current',
    })),
  }));
  return { kind: 'APIGroupDiscoveryList', apiVersion: 'apidiscovery.k8s.io/v2', metadata: {}, items };
}
