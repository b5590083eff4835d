import { listSome, type Cluster } from '@umbra/api';
import { hasCode, matchesLabelSelector, messageOf } from '@umbra/kube';
import { CLUSTERS } from '@umbra/overview';
import { chosenClusters, CLUSTER_FLAGS, type ClusterOptions } from '../commands/cluster-options.js';
import { type Hub } from '../hub.js';
import { withProgress } from '../terminal/progress.js';

export interface Destinations {
  clusters: string[];
  /** The selected clusters that have no such claim. */
  skipped: string[];
  /** Whether the flags allow several clusters. What a command writes where depends on this, and not on how many match. */
  isMany: boolean;
}

/** The clusters that the flags choose. With no flag, the only one that has the claim. */
export async function destinationsOf(
  hub: Hub,
  name: string,
  options: ClusterOptions,
  signal: AbortSignal,
): Promise<Destinations> {
  const { items } = await hub.client.list<Cluster>(CLUSTERS, { signal });
  if (options.clusterId) {
    const clusters = options.clusterId.map((given) => {
      const cluster = items.find(({ metadata, spec }) => metadata.name === given || spec.clusterId === given);
      if (!cluster) throw new Error(`you have no cluster named ${given}`);
      return cluster.metadata.name;
    });
    return { clusters: [...new Set(clusters)], skipped: [], isMany: clusters.length > 1 };
  }
  const selector = chosenClusters(options);
  const selected = items.filter(({ metadata }) => matchesLabelSelector(selector ?? {}, metadata.labels ?? {}));
  if (selected.length === 0) throw new Error(`you have no cluster${options.clusterSelector ? ' that matches' : ''}`);
  const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: hub.namespace, name };
  const answers = await withProgress(`Looking for claim ${name}`, () =>
    hub.client.eachCluster(
      selected.map(({ metadata }) => metadata.name),
      (cluster) => cluster.get(claim, { signal }),
    ),
  );
  signal.throwIfAborted();
  const lacking = answers.filter((each) => each.status === 'rejected' && hasCode(each.reason, 404));
  // A cluster that did not answer may have the claim, so it counts. Trying it shows the user why it failed.
  const possible = answers.filter((each) => !lacking.includes(each));
  // With no flag, a cluster that is closed to this user cannot be the one that they mean.
  const open = possible.filter((each) => each.status === 'fulfilled' || !hasCode(each.reason, 403));
  const clusters = (selector || open.length === 0 ? possible : open).map(({ cluster }) => cluster);
  if (clusters.length === 0) throw new Error(`no cluster has a claim ${name} in namespace ${hub.namespace}`);
  if (selector) return { clusters, skipped: lacking.map(({ cluster }) => cluster), isMany: true };
  if (clusters.length === 1) return { clusters, skipped: [], isMany: false };
  const [first] = possible;
  if (open.length === 0 && first?.status === 'rejected') throw new Error(messageOf(first.reason));
  const verb = open.every(({ status }) => status === 'fulfilled') ? 'is' : 'may be';
  throw new Error(`claim ${name} ${verb} in ${listSome(clusters, 20)}: give ${CLUSTER_FLAGS}`);
}
