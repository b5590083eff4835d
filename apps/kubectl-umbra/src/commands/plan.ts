import { UMBRA_API, type Plan, type PlanStatus } from '@umbra/api';
import type { KubeObject } from '@umbra/kube';
import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { repeated } from '../values.js';
import { describeChanges } from './changes.js';
import { examples } from './examples.js';
import { FILENAME_FLAG, inItsNamespace, objectsInFiles, RECURSIVE_FLAG, type FileOptions } from './files.js';

interface PlanOptions extends OutputOptions, FileOptions {
  exitCode?: boolean;
}

export function addPlan(program: Command): void {
  const command = program
    .command('plan')
    .description('Show what applying files would do to each cluster, storing nothing')
    .requiredOption(...FILENAME_FLAG, repeated)
    .option(...RECURSIVE_FLAG)
    .option('--exit-code', 'exit with 2 if any cluster would change')
    .addOption(outputOption())
    .addHelpText('after', examples('plan -f app.yaml', 'plan -f manifests/ -R --exit-code'))
    .action(async (options: PlanOptions) => {
      const objects = await objectsInFiles(options);
      await Hub.use(command, async (hub) => {
        const status = await withProgress('Planning', () => plan(hub, objects));
        show(options, status, () =>
          status.groups.length > 0 ? describeChanges(status) : ['No cluster would change.'],
        );
        if (options.exitCode && status.groups.length > 0) process.exitCode = 2;
      });
    });
}

async function plan(hub: Hub, given: KubeObject[]): Promise<PlanStatus> {
  const objects = await Promise.all(given.map((object) => inItsNamespace(hub, object, given)));
  const question: Plan = { apiVersion: UMBRA_API, kind: 'Plan', metadata: { name: 'plan' }, spec: { objects } };
  return (await hub.client.create(question)).status ?? { groups: [] };
}
