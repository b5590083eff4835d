import type { UseQueryResult } from '@tanstack/react-query';
import { parseKey, type Explanation, type ObjectKey } from '@umbra/api';
import type { Ref } from '@umbra/client/portable';
import type { KubeObject } from '@umbra/kube';
import { mainFinding, type Finding } from '@umbra/overview';
import { useDeliveries } from './fleet.js';
import { useFollowed } from './read.js';
import { standingOf, type Standing } from './standing.js';

export function refOf(key: ObjectKey, apiVersion: string): Ref {
  const { kind, namespace, name } = parseKey(key);
  return { apiVersion, kind, namespace: namespace || undefined, name };
}

/** Whatever becomes of a template in a cluster also changes a Delivery, so those say when to read again. */
export function useSubresource<T>(ref: Ref, subresource: string, query?: Record<string, string>): UseQueryResult<T> {
  const { apiVersion, kind, namespace, name } = ref;
  return useFollowed(
    [subresource, apiVersion, kind, namespace, name, query],
    async (hub, signal) => hub.request<T>({ path: await hub.pathOf(ref, { subresource }), query, signal }),
    useDeliveries().items,
  );
}

export const useWhy = (ref: Ref): UseQueryResult<Explanation> => useSubresource(ref, 'why');
export const useBound = (ref: Ref): UseQueryResult<{ items: KubeObject[] }> => useSubresource(ref, 'bound');

/** What an offline cluster last reported is not taken for its health. */
export function findingsStanding(findings: Finding[]): Standing {
  const offline = findings.find(({ reason }) => reason === 'ClusterNotReady');
  const { reason = 'Pending', message } = offline ?? mainFinding(findings) ?? {};
  return standingOf(reason, reason === 'Ready' ? undefined : message);
}
