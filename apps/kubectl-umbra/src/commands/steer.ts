import { ANNOTATION, listSome, type Cluster, type Subscription } from '@umbra/api';
import { hasCode } from '@umbra/kube';
import type { Command } from 'commander';
import { CLUSTERS, Hub, WRITER } from '../hub.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { printable } from '../terminal/text.js';
import { listed } from '../values.js';
import { examples } from './examples.js';

/** A merge patch for a Subscription, and what to tell the user. */
export interface Decision {
  annotations?: Record<string, string>;
  spec?: { paused?: true | null; pausedClusters?: string[] | null };
  outcome: string;
}

interface Steering {
  description: string;
  /** The meaning of --cluster-id, if it takes one. */
  clusters?: string;
  decide: (subscription: Subscription, clusters: string[] | undefined) => Decision;
}

const MAX_ATTEMPTS = 5;

const STEERING = {
  pause: {
    description: "Leave a Subscription's objects alone, so that a hotfix survives",
    clusters: 'only in these clusters',
    decide: ({ spec }, clusters) =>
      clusters
        ? { spec: { pausedClusters: union(spec.pausedClusters, clusters) }, outcome: `paused in ${listSome(clusters)}` }
        : { spec: { paused: true }, outcome: 'paused' },
  },
  resume: {
    description: 'Deliver a paused Subscription again',
    clusters: 'only in these clusters',
    decide: ({ spec }, clusters) => {
      if (!clusters) return { spec: { paused: null, pausedClusters: null }, outcome: 'resumed' };
      if (spec.paused) throw new Error('it is paused in every cluster: resume it without --cluster-id');
      const rest = (spec.pausedClusters ?? []).filter((name) => !clusters.includes(name));
      return { spec: { pausedClusters: rest.length > 0 ? rest : null }, outcome: `resumed in ${listSome(clusters)}` };
    },
  },
  approve: {
    description: 'Let a large removal go ahead',
    decide: ({ status }) => {
      if (!status?.pendingRemoval) throw new Error('it has no removal that waits for approval');
      const { approval, clusters } = status.pendingRemoval;
      const outcome = `approved for removal from ${listSome(clusters, 20)}`;
      return { annotations: { [ANNOTATION.approveRemoval]: approval }, outcome };
    },
  },
  abandon: {
    description: 'Stop waiting for offline clusters to confirm a removal',
    clusters: 'only these (default: all that it waits for)',
    decide: ({ metadata, status }, clusters = status?.removingFrom ?? []) => {
      if (clusters.length === 0) throw new Error('it waits for no cluster to confirm a removal');
      const earlier = metadata.annotations?.[ANNOTATION.abandon]?.split(',');
      const annotations = { [ANNOTATION.abandon]: union(earlier, clusters).join(',') };
      return { annotations, outcome: `abandoned in ${listSome(clusters, 20)}, where its objects may remain` };
    },
  },
} satisfies Record<string, Steering>;

function union(earlier: string[] = [], added: string[]): string[] {
  return [...new Set([...earlier, ...added])].filter(Boolean).sort();
}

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
