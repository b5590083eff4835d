import {
  CLUSTERNET_API,
  UMBRA_API,
  type HelmChart,
  type HelmChartSpec,
  type Plan,
  type Subscription,
} from '@umbra/api';
import { hasCode, type KubeObject } from '@umbra/kube';
import { conditionOf, SUBSCRIPTIONS } from '@umbra/overview';
import { Option, type Command } from 'commander';
import { Hub, WRITER } from '../hub.js';
import { outputOption, show } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { printable } from '../terminal/text.js';
import { describeChanges } from './changes.js';
import { addChartOptions, chartFields, givesValues, valuesOf, type ChartOptions } from './chart-options.js';
import { addClusterOptions, chosenClusters, type ClusterOptions } from './cluster-options.js';
import { examples } from './examples.js';
import { addRolloutOptions, rolloutSpecOf, type RolloutOptions } from './rollout-options.js';
import type { WriteOptions } from './write.js';

interface AddOptions extends ChartOptions, ClusterOptions, RolloutOptions, WriteOptions {
  targetNamespace?: string;
  createNamespace?: boolean;
  adopt?: boolean;
}

interface UpgradeOptions extends ChartOptions, WriteOptions {
  reuseValues?: boolean;
  resetValues?: boolean;
}

const CHARTS = { apiVersion: CLUSTERNET_API, kind: 'HelmChart' };
const DRY_RUN = ['--dry-run', 'show what each cluster would see, and store nothing'] as const;
/** Longer than the hub gives a repository. */
const FETCH_MS = 90_000;

export function addChart(program: Command): void {
  const chart = program.command('chart').description('Put a Helm chart on the fleet, or upgrade it');
  const add = chart
    .command('add')
    .description('Write a HelmChart and, given clusters, a Subscription of the same name that sends it')
    .argument('<name>', "the release's name")
    .argument('<chart>', "the chart's name in --repo, or its oci:// URL")
    .option('--target-namespace <name>', "the release's namespace in clusters (default: the HelmChart's)")
    .option('--create-namespace', "create the HelmChart's namespace on the hub")
    .option('--adopt', 'take over a release that Helm has installed in clusters');
  addRolloutOptions(addClusterOptions(addChartOptions(add)))
    .option(...DRY_RUN)
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'chart add web web --repo https://charts.example.com --set replicas=2 --all-clusters',
        'chart add db oci://charts.example.com/db -f db.yaml --cluster-selector env=dev',
      ),
    )
    .action((name: string, operand: string, options: AddOptions) =>
      Hub.use(add, (hub) => install(hub, name, operand, options)),
    );

  const upgrade = chart
    .command('upgrade')
    .description('Change a HelmChart. Its version stays unless --version is given, and its values unless new ones are')
    .argument('<name>', "the release's name")
    .argument('[chart]', 'another chart');
  addChartOptions(upgrade)
    .option('--reuse-values', 'merge the new values into the old')
    .addOption(new Option('--reset-values', 'drop the old values').conflicts('reuseValues'))
    .option(...DRY_RUN)
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples('chart upgrade web --version 2.0.0 --dry-run', 'chart upgrade web --reuse-values --set replicas=3'),
    )
    .action((name: string, operand: string | undefined, options: UpgradeOptions) =>
      Hub.use(upgrade, (hub) => change(hub, name, operand, options)),
    );
}

const unlessCode =
  (code: number) =>
  (error: unknown): undefined => {
    if (!hasCode(error, code)) throw error;
  };

async function install(hub: Hub, name: string, operand: string, options: AddOptions): Promise<void> {
  const { client, namespace } = hub;
  const metadata = { name, namespace };
  const fields = chartFields(operand, options);
  if (!fields.repo) throw new Error('say where the chart is: with --repo URL, or as oci://HOST/CHART');
  const spec = {
    ...fields,
    targetNamespace: options.targetNamespace ?? namespace,
    values: await valuesOf(options),
  } as HelmChartSpec;
  const [clusterAffinity, rollout] = [chosenClusters(options), rolloutSpecOf(options)];
  if (!clusterAffinity && (rollout || options.adopt))
    throw new Error('--adopt and the flags of a rollout need clusters to send to');
  const subscription: Subscription | undefined = clusterAffinity && {
    ...SUBSCRIPTIONS,
    metadata,
    spec: {
      subscribers: [{ clusterAffinity }],
      feeds: [{ ...CHARTS, name }],
      rollout,
      conflictResolution: options.adopt ? 'Adopt' : undefined,
    },
  };
  const find = <T extends KubeObject>(type: typeof CHARTS): Promise<T | undefined> =>
    client.get<T>({ ...type, ...metadata }).catch(unlessCode(404));
  // One that was never fetched has sent nothing, so a mistyped command can simply be run again.
  if ((await find<HelmChart>(CHARTS))?.status?.phase === 'Found' && (!subscription || (await find(SUBSCRIPTIONS))))
    throw new Error(`there is a HelmChart ${name} already: use \`kubectl umbra chart upgrade\``);
  const feeds = subscription && (await find<Subscription>(SUBSCRIPTIONS))?.spec.feeds;
  if (feeds?.some((feed) => feed.kind !== CHARTS.kind || feed.name !== name))
    throw new Error(
      `the Subscription ${name} sends other things: leave out the clusters, and add the HelmChart to its feeds`,
    );
  if (options.createNamespace && !options.dryRun)
    await client
      .create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }, WRITER)
      .catch(unlessCode(409));
  await store(hub, { ...CHARTS, metadata, spec }, subscription, options);
}

async function change(hub: Hub, name: string, operand: string | undefined, options: UpgradeOptions): Promise<void> {
  const { namespace } = hub;
  const { metadata, spec, status } = await hub.client.get<HelmChart>({ ...CHARTS, name, namespace });
  const keepsValues = options.reuseValues ?? (!options.resetValues && !givesValues(options));
  const values = await valuesOf(options, keepsValues ? spec.values : {});
  // A range is resolved anew at each edit, so an edit of values could bring another version with it.
  const version = status?.version && operand === undefined ? status.version : spec.version;
  const changed = { ...spec, version, ...chartFields(operand, options), values: values ?? (spec.values && {}) };
  await store(hub, { ...CHARTS, metadata: { name, namespace, uid: metadata.uid }, spec: changed }, undefined, options);
}

async function store(
  hub: Hub,
  chart: HelmChart,
  subscription: Subscription | undefined,
  options: WriteOptions,
): Promise<void> {
  const { client } = hub;
  const objects = subscription ? [chart, subscription] : [chart];
  if (options.dryRun) {
    const question: Plan = { apiVersion: UMBRA_API, kind: 'Plan', metadata: { name: 'plan' }, spec: { objects } };
    const { status = { groups: [] } } = options.output
      ? {}
      : await withProgress('Planning', () => client.create(question));
    return show(options, { apiVersion: 'v1', kind: 'List', items: objects }, () =>
      status.groups.length > 0 ? describeChanges(status) : ['No cluster would change.'],
    );
  }
  const apply = <T extends KubeObject>(object: T): Promise<T> =>
    client.apply(object, { ...WRITER, force: true, fieldValidation: 'Strict' });
  const written = await apply(chart);
  const fetched = await withProgress(`Fetching ${chart.spec.chart}`, () => untilFetched(hub, written));
  if (subscription) await apply(subscription);
  const { name, namespace } = chart.metadata;
  show(options, fetched, () =>
    [
      `helmchart/${name} applied: ${chart.spec.chart} ${fetched.status?.version}`,
      ...(subscription
        ? [
            `subscription/${name} applied; follow it with: kubectl umbra progress ${name} --namespace ${namespace} --watch`,
          ]
        : []),
    ].map(printable),
  );
}

async function untilFetched({ client }: Hub, written: HelmChart): Promise<HelmChart> {
  const { name, namespace, generation = 0 } = written.metadata;
  const options = { fieldSelector: `metadata.name=${name}`, relist: true, signal: AbortSignal.timeout(FETCH_MS) };
  for await (const event of client.watch<HelmChart>({ ...CHARTS, namespace }, options)) {
    if (!('object' in event) || (event.object.status?.observedGeneration ?? 0) < generation) continue;
    const { status, message } = conditionOf(event.object, 'Fetched') ?? {};
    if (status === 'True') return event.object;
    throw new Error(`${message}\nThe HelmChart is stored, and the hub goes on trying. No cluster changes meanwhile.`);
  }
  throw new Error(`the hub has not fetched the chart yet; see \`kubectl get helmchart ${name}\``);
}
