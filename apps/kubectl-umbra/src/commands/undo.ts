import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { outputOption, show } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { parseCount } from '../values.js';
import { describeAction, DRY_RUN_FLAG, type ActionFlags } from './action.js';
import { examples } from './examples.js';

export function addUndo(program: Command): void {
  const command = program
    .command('undo')
    .description("Return a Subscription's clusters to an earlier Revision, at once")
    .argument('<subscription>')
    .option('--to-revision <number>', 'the Revision to return to (default: the one before)', parseCount)
    .option(...DRY_RUN_FLAG)
    .addOption(outputOption())
    .addHelpText('after', examples('undo shop', 'undo shop --to-revision 3 --dry-run'))
    .action((name: string, options: ActionFlags & { toRevision?: number }) =>
      Hub.use(command, async (hub) => {
        const { toRevision, dryRun } = options;
        const result = await withProgress('Undoing', () =>
          hub.client.undo(hub.subscription(name), { toRevision, dryRun }),
        );
        show(options, result, () => describeAction(result, options));
      }),
    );
}
