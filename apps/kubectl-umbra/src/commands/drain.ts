import { setTimeout as sleep } from 'node:timers/promises';
import { listSome, type Cluster, type DrainItem, type DrainPlan } from '@umbra/api';
import { CLUSTERS, conditionOf, fateOf } from '@umbra/overview';
import { Option, type Command } from 'commander';
import { Hub, WRITER } from '../hub.js';
import { agreed } from '../terminal/confirm.js';
import { outputOption, print, show, type OutputOptions } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { printable, table } from '../terminal/text.js';
import { parseDuration } from '../values.js';
import { examples } from './examples.js';

interface DrainOptions extends OutputOptions {
  yes?: boolean;
  dryRun?: boolean;
  force?: boolean;
  /** In seconds. */
  timeout: number;
}

const POLL_MS = 500;

function withSharedOptions(command: Command): Command {
  return command
    .argument('<cluster>', 'by name or ID')
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'only show what would happen')
    .addOption(new Option('--timeout <duration>', 'how long to wait').argParser(parseDuration).default(600, '10m'))
    .addOption(outputOption());
}

const planOf = ({ client }: Hub, cluster: Cluster): Promise<DrainPlan> =>
  client.get<DrainPlan>(cluster, { subresource: 'drain' });

function describe(items: DrainItem[], fate: (item: DrainItem) => string): string[] {
  if (items.length === 0) return ['No Subscription is in the cluster.'];
  return table(items.map((item) => [`${item.namespace}/${item.name}`, fate(item), item.notes.join(' ')]));
}

const forcedFateOf = (item: DrainItem): string =>
  item.outcome === 'Stay' ? 'is removed, although it tolerates a drain' : fateOf(item);

function say({ output }: OutputOptions, line: string): void {
  print([printable(line)], output ? process.stderr : process.stdout);
}

async function find(hub: Hub, nameOrId: string): Promise<Cluster> {
  return hub.client.get<Cluster>({ ...CLUSTERS, name: await hub.clusterName(nameOrId) });
}

function refuseIfFrozen({ metadata, spec, status }: Cluster): void {
  if (spec.frozen || status?.frozen)
    throw new Error(`${metadata.name} is frozen, so nothing can leave it: thaw it first`);
}

/** Starts a drain, and waits until all that it takes away has gone. */
async function empty(hub: Hub, cluster: Cluster, force: boolean, deadline: number): Promise<void> {
  const { name, uid } = cluster.metadata;
  const spec = { unschedulable: true, drain: { force: force || null } };
  await hub.client.patch(cluster, { metadata: { uid }, spec }, WRITER);
  await withProgress(`Draining ${name}`, async () => {
    for (; ; await sleep(POLL_MS)) {
      const { items, hasRoles } = await planOf(hub, cluster);
      const left = items.filter(({ outcome }) => outcome !== 'Stay');
      if (!(await hub.client.get<Cluster>(cluster)).spec.drain) throw new Error(`${name} was uncordoned meanwhile`);
      if (left.length === 0 && !(force && hasRoles)) return;
      if (Date.now() < deadline) continue;
      const waits = left.map((item) => [`${item.namespace}/${item.name}`, item.waitsFor ?? '']);
      print(table(waits.length > 0 ? waits : [['Grants', 'their roles have yet to be removed']]), process.stderr);
      throw new Error(`${name} is not drained yet. The hub carries on, unless you uncordon it`);
    }
  });
}

async function drain(hub: Hub, given: string, options: DrainOptions): Promise<void> {
  const cluster = await find(hub, given);
  const { name } = cluster.metadata;
  const plan = await planOf(hub, cluster);
  show(options, plan, () => describe(plan.items, options.force ? forcedFateOf : fateOf));
  if (options.dryRun) return;
  refuseIfFrozen(cluster);
  const question = options.force ? `Drain ${name} at once, waiting for no replacement?` : `Drain ${name}?`;
  if (!(await agreed(options, question))) throw new Error('nothing was drained');
  await empty(hub, cluster, options.force === true, Date.now() + options.timeout * 1000);
  say(options, `cluster/${name} drained`);
}

async function retire(hub: Hub, given: string, options: DrainOptions & { workloads: string }): Promise<void> {
  const cluster = await find(hub, given);
  const { name, uid } = cluster.metadata;
  const removes = options.workloads === 'remove';
  const plan = await planOf(hub, cluster);
  const keptFateOf = ({ outcome, clusters }: DrainItem): string =>
    `is left running, unmanaged${outcome === 'Move' ? `, and also starts in ${listSome(clusters)}` : ''}`;
  show(options, plan, () => describe(plan.items, removes ? forcedFateOf : keptFateOf));
  if (options.dryRun) return;
  if (removes) refuseIfFrozen(cluster);
  if (removes && (plan.items.length > 0 || plan.hasRoles) && conditionOf(cluster, 'Ready')?.status !== 'True')
    throw new Error(`${name} is not Ready, so nothing can be removed from it: bring it back, or use --workloads=keep`);
  if (!(await agreed(options, `Retire ${name} for good?`))) throw new Error('nothing was retired');
  const deadline = Date.now() + options.timeout * 1000;
  // Work moves first. What tolerates a drain, such as the roles of Grants, goes last.
  for (const force of removes ? [false, true] : []) await empty(hub, cluster, force, deadline);
  await hub.client.delete(cluster, { uid });
  say(options, `cluster/${name} retired. Its agent can no longer sign in: uninstall it`);
}

export function addDrain(parent: Command): void {
  const command = withSharedOptions(parent.command('drain'))
    .description('Cordon a cluster, move its work elsewhere, remove it, and wait')
    .option('--force', 'wait for no replacement, and remove what tolerates the drain too')
    .addHelpText('after', examples('cluster drain c1 --dry-run', 'cluster drain c1 --yes --timeout 30m'))
    .action((given: string, options: DrainOptions) => Hub.use(command, (hub) => drain(hub, given, options)));
}

export function addRetire(parent: Command): void {
  const workloads = new Option('--workloads <fate>', 'leave them running, or drain the cluster first');
  const command = withSharedOptions(parent.command('retire'))
    .description('Take a cluster out of the fleet for good')
    .addOption(workloads.choices(['keep', 'remove']).makeOptionMandatory())
    .addHelpText('after', examples('cluster retire c1 --workloads remove', 'cluster retire c1 --workloads keep --yes'))
    .action((given: string, options: DrainOptions & { workloads: string }) =>
      Hub.use(command, (hub) => retire(hub, given, options)),
    );
}
