import { listSome } from '@umbra/api';
import { parseLabelSelector, type KubeObject } from '@umbra/kube';
import { connectionFlags, has, isOn, rewritten, valueOf, type Invocation } from './arguments.js';
import { runInEach } from './each-cluster.js';
import { askKubectlForJson, becomeKubectl } from './kubectl.js';
import { clustersRunning, isUpload, podTargetOf, type PodTarget } from './locate.js';
import { Route } from './route.js';

const NEEDS_ONE_CLUSTER = ['edit', 'attach', 'port-forward', 'proxy'];
const MAX_FOLLOWED_PODS = 50;

/** Runs one of kubectl's verbs against the hub, one cluster or many. */
export async function relay(invocation: Invocation): Promise<number> {
  const { cluster, selector } = destinationOf(invocation);
  if (isOn(invocation, 'help')) return becomeKubectl(rewritten(invocation, []));
  if (cluster !== undefined)
    return becomeKubectl(rewritten(invocation, (await Route.of(invocation)).toCluster(cluster)));
  const target = podTargetOf(invocation);
  if (target) return runWherePodsAre(invocation, target, selector);
  if (selector !== undefined) return runInMany(invocation, selector);
  const server = valueOf(invocation, 'server');
  return becomeKubectl(rewritten(invocation, server === undefined ? [] : [`--server=${server}`]));
}

function destinationOf(invocation: Invocation): { cluster?: string; selector?: string } {
  // An unset shell variable must not turn a command for one cluster into one for the hub, or for all.
  for (const name of ['cluster-id', 'cluster-selector']) {
    const value = valueOf(invocation, name)?.trim();
    if (has(invocation, name) && (!value || value.startsWith('-'))) throw new Error(`--${name} needs a value`);
  }
  if (invocation.flags.filter(({ name }) => name === 'cluster-id').length > 1) {
    throw new Error('--cluster-id takes one cluster: use --cluster-selector for several');
  }
  const cluster = valueOf(invocation, 'cluster-id');
  const selector = valueOf(invocation, 'cluster-selector') ?? (isOn(invocation, 'all-clusters') ? '' : undefined);
  if (cluster !== undefined && selector !== undefined) {
    throw new Error('--cluster-id cannot be combined with --all-clusters or --cluster-selector');
  }
  if (selector) parseLabelSelector(selector);
  return { cluster, selector };
}

async function runInMany(invocation: Invocation, selector: string): Promise<number> {
  const route = await Route.of(invocation);
  if (invocation.verb === 'get' && !isEndless(invocation) && !has(invocation, 'raw')) {
    return becomeKubectl(rewritten(invocation, route.toEveryCluster(selector)));
  }
  if (needsOneCluster(invocation)) throw new Error(`this ${invocation.verb} works in one cluster: give --cluster-id`);
  const query = ['get', 'clusters.umbra.dev', `--selector=${selector}`, ...route.toHub()];
  const { items } = await askKubectlForJson<{ items: KubeObject[] }>([...query, ...connectionFlags(invocation)]);
  if (items.length === 0) throw new Error(`you have no cluster${selector && ` that matches ${selector}`}`);
  const clusters = items.map(({ metadata }) => metadata.name);
  return runPrefixed(invocation, route, clusters);
}

async function runWherePodsAre(invocation: Invocation, target: PodTarget, selector?: string): Promise<number> {
  const route = await Route.of(invocation);
  const clusters = await clustersRunning(target, [...route.toEveryCluster(selector), ...connectionFlags(invocation)]);
  const [first] = clusters;
  if (first === undefined) throw new Error(`no cluster that you can reach runs ${target.description}`);
  if (invocation.verb === 'logs' && (target.type !== 'pods' || clusters.length > 1)) {
    const everyPod = target.type === 'pods' || has(invocation, 'all-pods') ? [] : ['--all-pods'];
    return runPrefixed(invocation, route, clusters, [`--max-log-requests=${MAX_FOLLOWED_PODS}`, ...everyPod]);
  }
  if (selector !== undefined && !needsOneCluster(invocation)) return runPrefixed(invocation, route, clusters);
  if (clusters.length === 1) return becomeKubectl(rewritten(invocation, route.toCluster(first)));
  const orAll = invocation.verb === 'cp' && isUpload(invocation) ? ', or give --all-clusters' : '';
  throw new Error(`${target.description} runs in ${listSome(clusters, 20)}: choose one with --cluster-id${orAll}`);
}

function runPrefixed(invocation: Invocation, route: Route, clusters: string[], added: string[] = []): Promise<number> {
  const readsInput =
    isOn(invocation, 'stdin') || invocation.flags.some(({ name, value }) => name === 'filename' && value === '-');
  return runInEach(clusters, (cluster) => rewritten(invocation, [...route.toCluster(cluster), ...added]), {
    readsInput,
    isEndless: isEndless(invocation),
  });
}

function isEndless(invocation: Invocation): boolean {
  return ['watch', 'watch-only', 'follow'].some((name) => isOn(invocation, name));
}

function needsOneCluster(invocation: Invocation): boolean {
  // Downloads from several clusters would overwrite each other.
  if (invocation.verb === 'cp') return !isUpload(invocation);
  return NEEDS_ONE_CLUSTER.includes(invocation.verb ?? '') || isOn(invocation, 'tty');
}
