import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { table } from '../terminal/text.js';
import { examples } from './examples.js';

export function addWhy(program: Command): void {
  const command = program
    .command('why')
    .description('Say why a template is, or is not, in each cluster')
    .argument('<object...>', 'a template, as KIND/NAME')
    .option('--cluster-id <cluster>', 'only this cluster, by name or ID')
    .addOption(outputOption())
    .addHelpText('after', examples('why deploy/web', 'why deploy/web --cluster-id c2'))
    .action((words: string[], options: OutputOptions & { clusterId?: string }) =>
      Hub.use(command, async (hub) => {
        const explanation = await hub.explain(await hub.find(words));
        const chosen = options.clusterId === undefined ? undefined : await hub.clusterName(options.clusterId);
        const clusters = explanation.clusters.filter(({ cluster }) => chosen === undefined || cluster === chosen);
        const rows = clusters.flatMap(({ cluster, findings }) =>
          findings.map(({ subscription = '<none>', reason, message }) => [cluster, subscription, reason, message]),
        );
        show(options, { ...explanation, clusters }, () =>
          rows.length > 0
            ? table([['CLUSTER', 'SUBSCRIPTION', 'REASON', 'MESSAGE'], ...rows])
            : ['You have no clusters.'],
        );
      }),
    );
}
