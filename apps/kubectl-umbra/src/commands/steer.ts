import type { Cluster, Subscription } from '@umbra/api';
import { hasCode } from '@umbra/kube';
import { CLUSTERS, STEERING, type Steering } from '@umbra/overview';
import type { Command } from 'commander';
import { Hub, WRITER } from '../hub.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { printable } from '../terminal/text.js';
import { listed } from '../values.js';
import { examples } from './examples.js';

const MAX_ATTEMPTS = 5;

export function addSteering(program: Command): void {
  for (const [verb, steering] of Object.entries<Steering>(STEERING)) {
    const command = program.command(verb).description(steering.description).argument('<subscription>');
    if (steering.clusters) command.option('--cluster-id <clusters>', steering.clusters, listed);
    command
      .addOption(outputOption())
      .addHelpText('after', examples(`${verb} shop -n team-a${steering.clusters ? ' --cluster-id c2' : ''}`))
      .action((name: string, options: OutputOptions & { clusterId?: string[] }) =>
        Hub.use(command, async (hub) => {
          const { stored, outcome } = await steer(hub, name, steering, options.clusterId);
          show(options, stored, () => [printable(`subscription/${stored.metadata.name} ${outcome}`)]);
        }),
      );
  }
}

async function steer(
  hub: Hub,
  name: string,
  { decide }: Steering,
  chosen: string[] | undefined,
): Promise<{ stored: Subscription; outcome: string }> {
  for (let attempt = 1; ; attempt++) {
    const subscription = await hub.client.get<Subscription>(hub.subscription(name));
    const { annotations, spec, outcome } = decide(subscription, chosen && (await namesOf(hub, chosen, subscription)));
    const patch = { metadata: { resourceVersion: subscription.metadata.resourceVersion, annotations }, spec };
    try {
      return { stored: await hub.client.patch<Subscription>(subscription, patch, WRITER), outcome };
    } catch (error) {
      if (!hasCode(error, 409) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}

/** A misspelt cluster would be accepted, and its hotfix lost. One that the Subscription names may be gone by now. */
async function namesOf({ client }: Hub, chosen: string[], { spec, status }: Subscription): Promise<string[]> {
  const { items } = await client.list<Cluster>(CLUSTERS);
  const named = [...(spec.pausedClusters ?? []), ...(status?.removingFrom ?? [])];
  return chosen.map((each) => {
    const cluster = items.find((item) => item.metadata.name === each || item.spec.clusterId === each);
    if (!cluster && !named.includes(each)) throw new Error(`you have no cluster named ${each}`);
    return cluster?.metadata.name ?? each;
  });
}
