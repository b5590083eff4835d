import { setTimeout as sleep } from 'node:timers/promises';
import { ANNOTATION, describeKey, type Cluster, type Difference } from '@umbra/api';
import { hasCode } from '@umbra/kube';
import { CLUSTERS, counted, mapBounded } from '@umbra/overview';
import type { Command } from 'commander';
import { Hub, WRITER } from '../hub.js';
import { confirm } from '../terminal/confirm.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { paint, printable, table } from '../terminal/text.js';
import { listed } from '../values.js';
import { examples } from './examples.js';

interface AcceptOptions extends OutputOptions {
  clusterId?: string[];
  yes?: boolean;
  dryRun?: boolean;
}

interface Hold {
  cluster: string;
  reason: string;
  differences: Difference[];
  total: number;
  challenge: string;
}

const POLL_MS = 250;
const PATIENCE_MS = 30_000;

export function addAccept(program: Command): void {
  const command = program
    .command('accept')
    .description('After a restore, see what each cluster would change, and let it')
    .option('--cluster-id <clusters>', 'only these (default: every cluster that holds)', listed)
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'only show the differences')
    .addOption(outputOption())
    .addHelpText('after', examples('accept', 'accept --cluster-id c1 --yes'))
    .action((options: AcceptOptions) => Hub.use(command, (hub) => accept(hub, options)));
}

async function accept(hub: Hub, options: AcceptOptions): Promise<void> {
  const clusters = await heldClusters(hub, options.clusterId);
  const found = await withProgress('Waiting for the differences', () =>
    mapBounded(clusters, (each) => holdOf(hub, each)),
  );
  const holds = found.filter((hold) => hold !== undefined);
  show(options, { holds }, () => (clusters.length > 0 ? holds.flatMap(describe) : ['No cluster is holding.']));
  if (holds.length < clusters.length) process.exitCode = 1;
  if (holds.length === 0 || options.dryRun) return;
  if (!options.yes && !(await confirmed(`Let ${counted(holds.length, 'cluster')} follow this hub?`))) {
    throw new Error('nothing was accepted');
  }
  await mapBounded(holds, async ({ cluster: name, challenge }) => {
    const annotations = { [ANNOTATION.acceptHub]: challenge };
    await hub.client.patch({ ...CLUSTERS, name }, { metadata: { annotations } }, WRITER);
    (options.output ? process.stderr : process.stdout).write(`cluster/${printable(name)} accepted\n`);
  });
}

async function heldClusters({ client }: Hub, chosen: string[] | undefined): Promise<Cluster[]> {
  const { items } = await client.list<Cluster>(CLUSTERS);
  if (!chosen) return items.filter(({ status }) => status?.hold);
  return chosen.map((each) => {
    const cluster = items.find(({ metadata, spec }) => metadata.name === each || spec.clusterId === each);
    if (!cluster) throw new Error(`there is no cluster named ${each}`);
    if (!cluster.status?.hold) throw new Error(`cluster ${each} is not holding`);
    return cluster;
  });
}

/** An agent works its differences out some time after it connects. One that stays silent must not block the rest. */
async function holdOf({ client }: Hub, cluster: Cluster): Promise<Hold | undefined> {
  const { name } = cluster.metadata;
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(POLL_MS)) {
    try {
      const answer = await client.get<Omit<Hold, 'cluster' | 'reason'>>(cluster, { subresource: 'differences' });
      return { ...answer, cluster: name, reason: cluster.status?.hold?.reason ?? '' };
    } catch (error) {
      if (!hasCode(error, 404) && !hasCode(error, 503)) throw error;
      if (cluster.status?.lastContact) break;
    }
  }
  process.stderr.write(`Warning: ${printable(name)} has sent no differences, so it goes on holding: is it online?\n`);
  return undefined;
}

function describe({ cluster, reason, differences, total }: Hold): string[] {
  const rows = differences.map(({ change, key, fields = [] }) => [change, describeKey(key), fields.join(', ')]);
  const unlisted = total - differences.length;
  const body =
    total === 0 ? ['Nothing would change.'] : [...table(rows), ...(unlisted ? [`and ${unlisted} more`] : [])];
  return [`${paint('bold', printable(cluster))}: ${printable(reason)}`, ...body.map((line) => `  ${line}`), ''];
}

async function confirmed(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) throw new Error('there is no terminal to ask on: add --yes to accept');
  return confirm(question);
}
