import { ANNOTATION, type Cluster } from '@umbra/api';
import { CLUSTER_VERBS, CLUSTERS, mapBounded, parseLabelling } from '@umbra/overview';
import type { Command } from 'commander';
import { Hub, WRITER } from '../hub.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { printable } from '../terminal/text.js';
import { addDrain, addRetire } from './drain.js';
import { examples } from './examples.js';

/** Every name is looked up first, so that a misspelt one changes nothing. */
async function namesOf(hub: Hub, given: string[]): Promise<string[]> {
  return [...new Set(await mapBounded(given, (each) => hub.clusterName(each)))];
}

function report(options: OutputOptions, items: Cluster[], outcome: string): void {
  show(options, { items }, () => items.map(({ metadata }) => printable(`cluster/${metadata.name} ${outcome}`)));
}

async function label(hub: Hub, words: string[], options: OutputOptions & { overwrite?: boolean }): Promise<void> {
  const { clusters, labels } = parseLabelling(words);
  const names = await namesOf(hub, clusters);
  for (const { metadata } of await mapBounded(names, (name) => hub.client.get<Cluster>({ ...CLUSTERS, name })))
    for (const [key, had] of Object.entries(metadata.labels ?? {}))
      if (!options.overwrite && Object.hasOwn(labels, key) && labels[key] !== null && labels[key] !== had)
        throw new Error(`${metadata.name} already has ${key}=${had}: add --overwrite to change it`);
  const patch = { metadata: { labels } };
  const items = await mapBounded(names, (name) => hub.client.patch<Cluster>({ ...CLUSTERS, name }, patch, WRITER));
  report(options, items, 'labeled');
}

export function addCluster(program: Command): void {
  const parent = program.command('cluster').description('Cordon, drain, label, freeze and retire clusters');
  for (const [verb, { description, spec, outcome }] of Object.entries(CLUSTER_VERBS)) {
    const command = parent
      .command(verb)
      .description(description)
      .argument('<clusters...>', 'by name or ID')
      .addOption(outputOption())
      .addHelpText('after', examples(`cluster ${verb} c1 c2`))
      .action((given: string[], options: OutputOptions) =>
        Hub.use(command, async (hub) => {
          const items = await mapBounded(await namesOf(hub, given), (name) =>
            hub.client.patch<Cluster>({ ...CLUSTERS, name }, { spec }, WRITER),
          );
          report(options, items, outcome);
          for (const { metadata, status } of verb === 'thaw' ? items : [])
            if (status?.frozen)
              process.stderr.write(
                `Warning: ${printable(metadata.name)} stays frozen until its operator takes ${ANNOTATION.freeze} off the Namespace umbra-system\n`,
              );
        }),
      );
  }
  const labelling = parent
    .command('label')
    .description('Set or remove the labels by which Subscriptions and Grants select clusters')
    .argument('<clusters-and-labels...>', 'clusters by name or ID, and KEY=VALUE to set or KEY- to remove')
    .option('--overwrite', 'allow a label to change its value')
    .addOption(outputOption())
    .addHelpText('after', examples('cluster label c1 c2 env=prod', 'cluster label c1 canary-'))
    .action((words: string[], options: OutputOptions) => Hub.use(labelling, (hub) => label(hub, words, options)));
  addDrain(parent);
  addRetire(parent);
}
