import { AGENT_NAMESPACE, type AgentHealth } from '@umbra/api';
import type { Client } from '@umbra/client';
import { valueAt, type Json } from '@umbra/kube';

type Right = { verb: string; resource: string; group?: string; namespace?: string; name?: string };

const OWN = { namespace: AGENT_NAMESPACE, name: 'umbra-agent' };
const rights = (verbs: string[], target: Omit<Right, 'verb'>): Right[] => verbs.map((verb) => ({ verb, ...target }));

/** What the chart gives even an agent that is narrowed to some namespaces. */
const NEEDED = [
  ...rights(['get'], { resource: 'namespaces', name: 'kube-system' }),
  ...rights(['get'], { resource: 'namespaces', name: AGENT_NAMESPACE }),
  ...rights(['get', 'update'], { resource: 'secrets', ...OWN }),
  ...rights(['get', 'update'], { resource: 'leases', group: 'coordination.k8s.io', ...OWN }),
  ...rights(['list', 'watch'], { resource: 'nodes' }),
  ...rights(['list', 'watch'], { resource: 'persistentvolumes' }),
];

/** Asks the cluster what the agent itself may do, which no request through the proxy can, since those impersonate. */
export async function checkSelf(cluster: Client): Promise<AgentHealth> {
  const may = async (resourceAttributes: Right): Promise<boolean> => {
    const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
    const review = await cluster.request<Json>({ method: 'POST', path, body: { spec: { resourceAttributes } } });
    return valueAt(review, ['status', 'allowed']) === true;
  };
  const [mayDoAll, ...allowed] = await Promise.all([{ verb: '*', resource: '*', group: '*' }, ...NEEDED].map(may));
  const lacks = NEEDED.filter((_right, at) => !allowed[at]).map(
    ({ verb, resource, name }) => `${verb} ${resource}${name ? `/${name}` : ''}`,
  );
  return { now: Date.now(), lacks, isNarrowed: !mayDoAll };
}
