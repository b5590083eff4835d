import { missingAbilities, type ClusterStatus, type Facts } from '@umbra/api';
import type { Objects } from '@umbra/apiserver';
import type { DeliveryIndex, IndexedCluster } from '@umbra/delivery';
import { withTransitionTimes } from '@umbra/interpreter';
import { timestamp, type Condition } from '@umbra/kube';

function readiness({ trouble, hold }: Facts): Condition {
  if (hold)
    return {
      type: 'Ready',
      status: 'False',
      reason: 'HubNotAccepted',
      message: `${hold.reason}. Run \`kubectl umbra accept\` to see what would change.`,
    };
  if (trouble) return { type: 'Ready', status: 'False', reason: 'APIServerUnreachable', message: trouble };
  return { type: 'Ready', status: 'True', reason: 'AgentConnected' };
}

/** Conditions of other types, which administrators may add, are kept. */
function write(
  objects: Objects,
  { record, uid }: IndexedCluster,
  ready: Condition,
  fields: ClusterStatus,
): Promise<void> {
  return objects.observe(record.key, uid, (observed) => {
    const before = observed?.status as ClusterStatus | undefined;
    const conditions = [ready, ...(before?.conditions ?? []).filter(({ type }) => type !== 'Ready')];
    return { status: withTransitionTimes({ ...before, ...fields, conditions }, before, timestamp()) };
  });
}

export function writeConnected(objects: Objects, cluster: IndexedCluster, facts: Facts): Promise<void> {
  const { kubernetesVersion, agentVersion, nodes, readyNodes, hold } = facts;
  const missing = missingAbilities(facts);
  return write(objects, cluster, readiness(facts), {
    kubernetesVersion,
    agentVersion,
    missingAbilities: missing.length > 0 ? missing : undefined,
    nodes,
    readyNodes,
    hold,
    frozen: facts.frozen || undefined,
    lastContact: undefined,
  });
}

/** Long enough for an agent to move to another replica. */
const RECONNECT_GRACE_MS = 2000;

/** Long enough for a fleet of this size to find a hub that has just started, or whose leader has just died. */
export function newLeaderGraceMs(clusters: number): number {
  return Math.max(30_000, 10 * clusters);
}

/** Which agents are connected to any replica. */
export interface AgentPresence {
  isConnected(clusterUid: string): boolean;
  /** In epoch milliseconds. */
  lastHeardAt(clusterUid: string): number | undefined;
}

export type AbsenceOptions = { index: DeliveryIndex; objects: Objects; presence: AgentPresence };

/** The leader's check for clusters that no replica has a connection to. Call `check` every second. */
export class AbsenceWatch {
  /** When each cluster is to be given up on, by the monotonic clock. */
  readonly #deadlines = new Map<string, number>();
  #graceMs: number;

  constructor(readonly options: AbsenceOptions) {
    this.#graceMs = newLeaderGraceMs(options.index.clusters.size);
  }

  async check(): Promise<void> {
    const { index, presence, objects } = this.options;
    const now = performance.now();
    const lost: IndexedCluster[] = [];
    for (const cluster of index.clusters.all()) {
      const { uid, status } = cluster;
      // It is already marked offline, or has never connected.
      const known = status.lastContact !== undefined || !status.conditions?.length;
      if (known || presence.isConnected(uid)) this.#deadlines.delete(uid);
      else if (!this.#deadlines.has(uid)) this.#deadlines.set(uid, now + this.#graceMs);
      else if (now >= (this.#deadlines.get(uid) ?? 0)) lost.push(cluster);
    }
    this.#graceMs = RECONNECT_GRACE_MS;
    await Promise.all(
      lost.map((cluster) => {
        const lastContact = timestamp(presence.lastHeardAt(cluster.uid));
        return write(
          objects,
          cluster,
          {
            type: 'Ready',
            status: 'Unknown',
            reason: 'AgentOffline',
            message: `The agent was last heard from at ${lastContact}.`,
          },
          { lastContact },
        );
      }),
    );
  }
}
