import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { outputOption, show } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { describeAction, DRY_RUN_FLAG, type ActionFlags } from './action.js';
import { examples } from './examples.js';

export function addPromote(program: Command): void {
  const command = program
    .command('promote')
    .description('Send, on your rights, the changes that their authors could not')
    .argument('<subscription>')
    .option('--force', 'also send a Revision that an undo has rejected')
    .option(...DRY_RUN_FLAG)
    .addOption(outputOption())
    .addHelpText('after', examples('promote shop --dry-run', 'promote shop --force'))
    .action((name: string, options: ActionFlags & { force?: boolean }) =>
      Hub.use(command, async (hub) => {
        const { force, dryRun } = options;
        const result = await withProgress('Promoting', () =>
          hub.client.promote(hub.subscription(name), { force, dryRun }),
        );
        show(options, result, () => describeAction(result, options));
      }),
    );
}
