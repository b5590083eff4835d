import type { Feed, Subscription, SubscriptionSpec } from '@umbra/api';
import type { LabelSelector } from '@umbra/kube';
import { mapBounded, SUBSCRIPTIONS } from '@umbra/overview';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { Hub } from '../hub.js';
import { outputOption } from '../terminal/output.js';
import { listed, parseDuration, parseSelector } from '../values.js';
import { addClusterOptions, chosenClusters, CLUSTER_FLAGS, type ClusterOptions } from './cluster-options.js';
import { examples } from './examples.js';
import { addRolloutOptions, rolloutSpecOf, type RolloutOptions } from './rollout-options.js';
import { write, type WriteOptions } from './write.js';

type Dependency = NonNullable<SubscriptionSpec['dependsOn']>[number];

interface SubscribeOptions extends WriteOptions, ClusterOptions, RolloutOptions {
  selector?: LabelSelector;
  all?: boolean;
  release?: string;
  divide?: keyof typeof DIVIDING;
  dependsOn?: Dependency[];
  failover?: number;
  adopt?: boolean;
  dependencies: boolean;
}

const DIVIDING = {
  evenly: { type: 'Static' },
  spread: { type: 'Dynamic', dynamicDividing: { strategy: 'Spread' } },
  binpack: { type: 'Dynamic', dynamicDividing: { strategy: 'Binpack' } },
} satisfies Record<string, SubscriptionSpec['dividingScheduling']>;

export function addSubscribe(program: Command): void {
  const command = program
    .command('subscribe')
    .description('Send templates to clusters, by writing a Subscription')
    .argument('<name>', "the Subscription's name")
    .argument('[templates...]', 'each as KIND/NAME')
    .option('-l, --selector <selector>', "also the namespace's templates with these labels", parseSelector)
    .addOption(new Option('--all', "also all of the namespace's templates").conflicts('selector'))
    .option('--release <name>', 'also all that `helm install` writes to the hub for this release');
  addClusterOptions(command)
    .addOption(new Option('--divide <how>', 'share replicas between clusters').choices(Object.keys(DIVIDING)))
    .option(
      '--depends-on <subscriptions>',
      'in each cluster, wait until these are Ready; [NAMESPACE/]NAME',
      parseDependencies,
    )
    .option('--failover <duration>', "move a cluster's replicas once it is unreachable this long", parseDuration)
    .option('--adopt', 'take over objects that clusters already have')
    .option('--no-dependencies', 'do not send what the templates refer to');
  addRolloutOptions(command)
    .option('--dry-run', 'check the Subscription, and store nothing')
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'subscribe shop deploy/web svc/web --cluster-selector env=dev',
        'subscribe shop --all --all-clusters --waves 1,25% --soak 5m --dry-run -o yaml',
        'subscribe shop --all --all-clusters --waves-by env=dev,prod --check dev=smoke --manual prod',
      ),
    )
    .action((name: string, templates: string[], options: SubscribeOptions) =>
      Hub.use(command, async (hub) => {
        const spec = await specOf(hub, templates, options);
        const subscription: Subscription = { ...SUBSCRIPTIONS, metadata: { name, namespace: hub.namespace }, spec };
        await write(hub, subscription, options);
      }),
    );
}

function parseDependencies(text: string, earlier: Dependency[] = []): Dependency[] {
  const added = listed(text).map((each) => {
    const [, namespace, name] = /^(?:([^/]+)\/)?([^/]+)$/.exec(each) ?? [];
    if (!name) throw new InvalidArgumentError('Each must be NAME or NAMESPACE/NAME.');
    return { name, namespace };
  });
  return [...earlier, ...added];
}

async function specOf(hub: Hub, templates: string[], options: SubscribeOptions): Promise<SubscriptionSpec> {
  const { selector, all, release, divide, dependsOn, failover } = options;
  const clusterAffinity = chosenClusters(options);
  if (!clusterAffinity) throw new Error(`say where to send: ${CLUSTER_FLAGS}`);
  if (templates.length === 0 && !selector && !all && !release)
    throw new Error('say what to send: KIND/NAME, --selector, --all or --release');
  const rollout = rolloutSpecOf(options);
  const feeds = await mapBounded(templates, async (template): Promise<Feed> => {
    const { apiVersion, kind, metadata } = await hub.find([template]);
    return { apiVersion, kind, name: metadata.name };
  });
  if (selector || all) feeds.push({ kind: '*', labelSelector: selector });
  if (release) feeds.push({ kind: '*', helmRelease: release });
  return {
    subscribers: [{ clusterAffinity }],
    feeds,
    schedulingStrategy: divide && 'Dividing',
    dividingScheduling: divide && DIVIDING[divide],
    dependsOn,
    rollout,
    failover: failover ? { afterSeconds: failover } : undefined,
    conflictResolution: options.adopt ? 'Adopt' : undefined,
    dependencies: options.dependencies ? undefined : 'Ignore',
  };
}
