import { ANNOTATION, type Cluster } from '@umbra/api';
import type { Command } from 'commander';
import { mapBounded } from '../bounded.js';
import { CLUSTERS, Hub, WRITER } from '../hub.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { printable } from '../terminal/text.js';
import { examples } from './examples.js';

const VERBS = {
  freeze: { description: 'Keep clusters at their Revisions; drift is still put back', frozen: true, outcome: 'frozen' },
  thaw: { description: 'Let frozen clusters catch up', frozen: null, outcome: 'thawed' },
};

export function addCluster(program: Command): void {
  const parent = program.command('cluster').description('Freeze and thaw clusters');
  for (const [verb, { description, frozen, outcome }] of Object.entries(VERBS)) {
    const command = parent
      .command(verb)
      .description(description)
      .argument('<clusters...>', 'by name or ID')
      .addOption(outputOption())
      .addHelpText('after', examples(`cluster ${verb} c1 c2`))
      .action((given: string[], options: OutputOptions) =>
        Hub.use(command, async (hub) => {
          // Every name is looked up first, so that a misspelt one changes nothing.
          const names = new Set(await mapBounded(given, (each) => hub.clusterName(each)));
          const items = await mapBounded([...names], (name) =>
            hub.client.patch<Cluster>({ ...CLUSTERS, name }, { spec: { frozen } }, WRITER),
          );
          show(options, { items }, () => items.map(({ metadata }) => printable(`cluster/${metadata.name} ${outcome}`)));
          for (const { metadata, status } of frozen ? [] : items)
            if (status?.frozen)
              process.stderr.write(
                `Warning: ${printable(metadata.name)} stays frozen until its operator takes ${ANNOTATION.freeze} off the Namespace umbra-system\n`,
              );
        }),
      );
  }
}
