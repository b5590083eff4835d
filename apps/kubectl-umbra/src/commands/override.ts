import { UMBRA_API, type Override } from '@umbra/api';
import { jsonEqual, type KubeObject, type LabelSelector } from '@umbra/kube';
import { InvalidArgumentError, type Command } from 'commander';
import { Hub } from '../hub.js';
import { readText } from '../manifests.js';
import { askKubectlForJson } from '../relay/kubectl.js';
import { outputOption } from '../terminal/output.js';
import { parseSelector, repeated } from '../values.js';
import { addClusterOptions, chosenClusters, CLUSTER_FLAGS, type ClusterOptions } from './cluster-options.js';
import { examples } from './examples.js';
import { filePatch, parseVariable, patchesFor, type PatchFlags } from './override-patches.js';
import { write, type WriteOptions } from './write.js';

interface OverrideOptions extends WriteOptions, ClusterOptions, PatchFlags {
  selector?: string;
  patchFile?: string[];
  substitute?: boolean;
  priority?: number;
}

export function addOverride(program: Command): void {
  const command = program
    .command('override')
    .description('Give a template values of its own in some clusters, by writing an Override')
    .argument('<name>', "the Override's name")
    .argument('<templates>', 'one as KIND/NAME, or a KIND with --selector')
    .option('-l, --selector <selector>', "the kind's templates with these labels");
  addClusterOptions(command)
    .option('--replicas <number>', 'run so many replicas', parseAmount)
    .option('--image <image>', 'run this image')
    .option('--registry <host>', 'pull the same images from this registry')
    .option('-e, --env <name=value>', 'set a variable; can be repeated', parseVariable)
    .option('-c, --container <name>', 'the container to change, if there are several')
    .option('--patch-file <path>', 'a strategic merge patch or a JSON patch; can be repeated', repeated)
    .option('--substitute', 'replace ${cluster.name}, ${cluster.id} and ${cluster.labels.KEY} in values')
    .option('--priority <number>', 'from 0 to 1000; higher ones run later, and so win (default: 500)', parseAmount)
    .option('--dry-run', 'check the Override, and store nothing')
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'override web-prod deploy/web --cluster-selector env=prod --replicas 5 --env LOG_LEVEL=warn',
        'override settings configmap -l app=web --cluster-id c2 --patch-file patch.yaml',
      ),
    )
    .action((name: string, operand: string, options: OverrideOptions) =>
      Hub.use(command, async (hub) => {
        const spec = await specOf(hub, operand, options);
        const metadata = { name, namespace: hub.namespace };
        const override: Override = { apiVersion: UMBRA_API, kind: 'Override', metadata, spec };
        await write(hub, override, options);
      }),
    );
}

function parseAmount(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

async function specOf(hub: Hub, operand: string, options: OverrideOptions): Promise<Override['spec']> {
  const { selector, patchFile = [], substitute, priority } = options;
  const clusterSelector = chosenClusters(options);
  if (!clusterSelector) throw new Error(`say where it applies: ${CLUSTER_FLAGS}`);
  const labelSelector: LabelSelector | undefined = selector === undefined ? undefined : parseSelector(selector);
  const [first, ...others] = await templatesOf(hub, operand, selector);
  if (!first) throw new Error(`no ${operand} in namespace ${hub.namespace} has the labels ${selector}`);
  const patches = patchesFor(first, options);
  const unlike = others.find((other) => !jsonEqual(patchesFor(other, options), patches));
  if (unlike)
    throw new Error(
      `${first.metadata.name} and ${unlike.metadata.name} name their containers differently: override each`,
    );
  for (const path of patchFile) patches.push(filePatch(await readText(path), path));
  if (patches.length === 0)
    throw new Error('say what to change: --replicas, --image, --registry, --env or --patch-file');
  const { apiVersion, kind, metadata } = first;
  return {
    feed: { apiVersion, kind, ...(labelSelector ? { labelSelector } : { name: metadata.name }) },
    clusterSelector,
    priority,
    overrides: patches.map((patch) => ({ ...patch, substitute })),
  };
}

async function templatesOf(hub: Hub, operand: string, selector: string | undefined): Promise<KubeObject[]> {
  if (selector === undefined) return [await hub.find([operand])];
  if (!/^[a-z][\w.-]*$/i.test(operand) || operand === 'all')
    throw new Error('with --selector, name one kind, such as deploy');
  const { items } = await askKubectlForJson<{ items: KubeObject[] }>([
    'get',
    ...hub.flags,
    operand,
    `--selector=${selector}`,
  ]);
  return items;
}
