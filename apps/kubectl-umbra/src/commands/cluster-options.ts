import { LABEL } from '@umbra/api';
import type { LabelSelector } from '@umbra/kube';
import { Option, type Command } from 'commander';
import { listed, parseSelector } from '../values.js';

export const CLUSTER_FLAGS = '--cluster-id, --cluster-selector or --all-clusters';

export interface ClusterOptions {
  clusterId?: string[];
  clusterSelector?: LabelSelector;
  allClusters?: boolean;
}

const UID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

export function addClusterOptions(command: Command): Command {
  return command
    .option('--cluster-id <clusters>', 'these clusters, by name or by ID', listed)
    .addOption(
      new Option('--cluster-selector <selector>', 'the clusters with these labels')
        .argParser(parseSelector)
        .conflicts('clusterId'),
    )
    .addOption(new Option('--all-clusters', 'every cluster').conflicts(['clusterId', 'clusterSelector']));
}

export function chosenClusters({ clusterId, clusterSelector, allClusters }: ClusterOptions): LabelSelector | undefined {
  if (!clusterId) return allClusters ? {} : clusterSelector;
  const ids = clusterId.filter((each) => UID.test(each));
  if (ids.length > 0 && ids.length < clusterId.length) throw new Error('--cluster-id takes names or IDs, but not both');
  const key = ids.length > 0 ? LABEL.clusterId : LABEL.clusterName;
  return { matchExpressions: [{ key, operator: 'In', values: clusterId }] };
}
