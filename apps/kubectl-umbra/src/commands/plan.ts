import { describeKey, listSome, UMBRA_API, type Plan, type PlannedChange, type PlanStatus } from '@umbra/api';
import { groupOf, toYaml, valueAt, type KubeObject } from '@umbra/kube';
import type { Command } from 'commander';
import { structuredPatch } from 'diff';
import { Hub } from '../hub.js';
import { readManifests } from '../manifests.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { counted, paint, printable, type Colour } from '../terminal/text.js';
import { repeated } from '../values.js';
import { examples } from './examples.js';

interface PlanOptions extends OutputOptions {
  filename: string[];
  recursive?: boolean;
  exitCode?: boolean;
}

const ACTIONS: Record<PlannedChange['action'], { sign: string; colour: Colour; meaning: string }> = {
  Create: { sign: '+', colour: 'green', meaning: 'is created' },
  Update: { sign: '~', colour: 'yellow', meaning: 'changes' },
  Remove: { sign: '-', colour: 'red', meaning: 'is removed' },
  Keep: { sign: '=', colour: 'dim', meaning: 'is no longer sent, and stays' },
  Hold: { sign: '!', colour: 'yellow', meaning: 'is held' },
};

export function addPlan(program: Command): void {
  const command = program
    .command('plan')
    .description('Show what applying files would do to each cluster, storing nothing')
    .requiredOption('-f, --filename <path>', 'a file, a folder, or - for standard input; can be repeated', repeated)
    .option('-R, --recursive', 'also read the folders in a folder')
    .option('--exit-code', 'exit with 2 if any cluster would change')
    .addOption(outputOption())
    .addHelpText('after', examples('plan -f app.yaml', 'plan -f manifests/ -R --exit-code'))
    .action(async (options: PlanOptions) => {
      const objects: KubeObject[] = [];
      for (const path of options.filename) objects.push(...(await readManifests(path, options.recursive)));
      if (objects.length === 0) throw new Error(`there are no objects in ${options.filename.join(', ')}`);
      await Hub.use(command, async (hub) => {
        const status = await withProgress('Planning', () => plan(hub, objects));
        show(options, status, () => describePlan(status));
        if (options.exitCode && status.groups.length > 0) process.exitCode = 2;
      });
    });
}

async function plan(hub: Hub, given: KubeObject[]): Promise<PlanStatus> {
  const objects = await Promise.all(given.map((object) => inItsNamespace(hub, object, given)));
  const question: Plan = { apiVersion: UMBRA_API, kind: 'Plan', metadata: { name: 'plan' }, spec: { objects } };
  return (await hub.client.create(question)).status ?? { groups: [] };
}

/** As `kubectl apply` would place it. Its kind may be defined only in these same files. */
async function inItsNamespace(hub: Hub, object: KubeObject, all: KubeObject[]): Promise<KubeObject> {
  const definition = all.find(
    (each) =>
      each.kind === 'CustomResourceDefinition' &&
      valueAt(each, ['spec', 'group']) === groupOf(object.apiVersion) &&
      valueAt(each, ['spec', 'names', 'kind']) === object.kind,
  );
  const isNamespaced = definition
    ? valueAt(definition, ['spec', 'scope']) === 'Namespaced'
    : (await hub.client.resourceOf(object)).namespaced;
  const { name, namespace } = object.metadata;
  if (isNamespaced && namespace && hub.isNamespaceGiven && namespace !== hub.namespace) {
    throw new Error(`${object.kind} ${name} is in namespace ${namespace}, but --namespace says ${hub.namespace}`);
  }
  return {
    ...object,
    metadata: { ...object.metadata, namespace: isNamespaced ? namespace || hub.namespace : undefined },
  };
}

function describePlan({ groups }: PlanStatus): string[] {
  if (groups.length === 0) return ['No cluster would change.'];
  const sections = groups.flatMap(({ clusters, changes }) => [
    paint('bold', printable(`In ${listSome(clusters, 20)}:`)),
    ...changes.flatMap(describeChange),
    '',
  ]);
  const total = (action: PlannedChange['action']): number =>
    groups.reduce(
      (sum, { clusters, changes }) => sum + clusters.length * changes.filter((each) => each.action === action).length,
      0,
    );
  const clusters = counted(groups.flatMap((group) => group.clusters).length, 'cluster');
  return [
    ...sections,
    `${total('Create')} to create, ${total('Update')} to change, ${total('Remove')} to remove, in ${clusters}.`,
  ];
}

function describeChange({ object, action, before, after, note }: PlannedChange): string[] {
  const { sign, colour, meaning } = ACTIONS[action];
  const heading = paint(colour, printable(`  ${sign} ${describeKey(object)} ${meaning}${note ? ` (${note})` : ''}`));
  if (!after) return [heading];
  const { hunks } = structuredPatch('', '', before ? toYaml(before) : '', toYaml(after));
  const lines = hunks.flatMap((hunk, index) => [...(index > 0 ? [' ...'] : []), ...hunk.lines]);
  const colours: Record<string, Colour> = { '+': 'green', '-': 'red' };
  return [heading, ...lines.map((line) => `      ${paint(colours[line.charAt(0)] ?? 'dim', printable(line))}`)];
}
