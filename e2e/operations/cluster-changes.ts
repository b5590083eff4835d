import { randomUUID } from 'node:crypto';
import { AGENT_NAMESPACE } from '@umbra/api';
import { configMap, find, manifest, until, type AuditEvent, type Cluster } from '../harness/index.js';

export interface Changes {
  /** Each request that could have changed something, even if it was refused or changed nothing, from the audit log. */
  writes: string[];
  /** Each object that has come, has gone, or has another UID or resourceVersion. */
  objects: string[];
}

/** The agent notes in here how far the hub's store has got, so it may always write this object. */
export const IDENTITY = manifest('v1', 'Secret', `${AGENT_NAMESPACE}/umbra-agent`);

const READS = new Set(['get', 'list', 'watch']);
const KUBERNETES_ITSELF = /^kube-(apiserver|controller-manager)\//;
const KINDS: Record<string, string[]> = {
  v1: ['Namespace', 'ConfigMap', 'Secret', 'ServiceAccount', 'Pod', 'PersistentVolumeClaim', 'PersistentVolume'],
  'apps/v1': ['Deployment', 'ReplicaSet'],
  'batch/v1': ['Job'],
  'rbac.authorization.k8s.io/v1': ['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'],
};

const label = (type = '', { namespace, name }: { namespace?: string; name?: string } = {}): string =>
  `${type} ${[namespace, name].filter(Boolean).join('/')}`;

/** The agent's Secret, and the Lease of the same name by which it shows that it is the one that acts. */
const OWN_WRITES = ['secrets', 'leases'].map((resource) => ` ${label(resource, IDENTITY.metadata)}`);

/** Notes how a cluster is now. The function that it gives says what has happened there since. */
export async function trackChanges(cluster: Cluster): Promise<() => Promise<Changes>> {
  const { length: known } = await auditLog(cluster);
  const before = await versions(cluster);
  return async () => {
    const after = await versions(cluster);
    const names = new Set([...before.keys(), ...after.keys()]);
    return {
      writes: writesIn((await auditLog(cluster)).slice(known)),
      objects: [...names].filter((name) => before.get(name) !== after.get(name)).sort(),
    };
  };
}

/** A request is logged after it is answered, so this makes one of its own and waits until the log has got that far. */
async function auditLog(cluster: Cluster): Promise<AuditEvent[]> {
  const name = randomUUID();
  await find(cluster, configMap(`default/${name}`));
  return until('the audit log to catch up', () => {
    const events = cluster.auditEvents();
    return events.some(({ objectRef }) => objectRef?.name === name) && events;
  });
}

/** It leaves out Kubernetes' own programs rather than picking out the agent, so it cannot miss one that is renamed. */
function writesIn(events: AuditEvent[]): string[] {
  return events
    .filter(({ verb, userAgent = '' }) => !READS.has(verb) && !KUBERNETES_ITSELF.test(userAgent))
    .map(({ verb, objectRef }) => `${verb} ${label(objectRef?.resource, objectRef)}`)
    .filter((write) => !OWN_WRITES.some((own) => write.endsWith(own)));
}

async function versions({ client }: Cluster): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  for (const [apiVersion, kinds] of Object.entries(KINDS)) {
    for (const kind of kinds) {
      for (const { metadata } of (await client.list({ apiVersion, kind })).items)
        found.set(label(kind, metadata), `${metadata.uid} ${metadata.resourceVersion}`);
    }
  }
  found.delete(label(IDENTITY.kind, IDENTITY.metadata));
  return found;
}
