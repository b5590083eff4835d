import type { UseQueryResult } from '@tanstack/react-query';
import type { ObjectClient, ObjectType } from '@umbra/client/portable';
import { groupKindOf } from '@umbra/kube';
import { useRead } from './read.js';

export type ServedKind = ObjectType & {
  groupKind: string;
  group: string;
  plural: string;
  namespaced: boolean;
  verbs: string[];
};

type Discovery = {
  items: {
    metadata?: { name?: string };
    versions: {
      version: string;
      resources: { resource: string; responseKind?: { kind: string }; scope: string; verbs: string[] }[];
    }[];
  }[];
};

const AGGREGATED = { accept: 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList' };

/** Every kind of the hub in its preferred version, by `Kind.group`. */
async function discover(hub: ObjectClient): Promise<Map<string, ServedKind>> {
  const documents = await Promise.all(
    ['/api', '/apis'].map((path) => hub.request<Discovery>({ path, headers: AGGREGATED })),
  );
  const kinds = new Map<string, ServedKind>();
  for (const { metadata: { name: group = '' } = {}, versions } of documents.flatMap(({ items }) => items))
    for (const { version, resources } of group === 'shadow' ? [] : versions)
      for (const { resource: plural, responseKind, scope, verbs } of resources) {
        const type = { apiVersion: group ? `${group}/${version}` : version, kind: responseKind?.kind ?? '' };
        const groupKind = groupKindOf(type);
        if (!kinds.has(groupKind))
          kinds.set(groupKind, { ...type, groupKind, group, plural, namespaced: scope === 'Namespaced', verbs });
      }
  return kinds;
}

export const useKinds = (): UseQueryResult<Map<string, ServedKind>> => useRead(['kinds'], discover, 5000);

/** Whether it is one of the hub's own kinds, which go to no cluster. */
export const isOfHub = ({ group, kind }: ServedKind): boolean =>
  ['umbra.dev', 'apps.clusternet.io', 'multicluster.x-k8s.io'].includes(group) && kind !== 'HelmChart';
