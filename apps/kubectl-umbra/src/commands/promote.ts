import type { PromoteOptions, Ref } from '@umbra/client';
import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { confirm } from '../terminal/confirm.js';
import { outputOption, print, show } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { printable } from '../terminal/text.js';
import { parseCount } from '../values.js';
import { describeAction, DRY_RUN_FLAG, type ActionFlags } from './action.js';
import { describeChanges } from './changes.js';
import { examples } from './examples.js';

type PromoteFlags = ActionFlags & Pick<PromoteOptions, 'wave' | 'revision' | 'force'> & { yes?: boolean };

export function addPromote(program: Command): void {
  const command = program
    .command('promote')
    .description('Let a Revision into a wave, or send on your rights what its authors could not')
    .argument('<subscription>')
    .option('--wave <name>', 'the wave to let it into')
    .option(
      '--revision <number>',
      'only this one (default: the newest; with --wave, that has passed the wave before)',
      parseCount,
    )
    .option('--force', 'even if it was undone, has not passed the wave before, or no window is open')
    .option('-y, --yes', 'do not ask')
    .option(...DRY_RUN_FLAG)
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples('promote shop --wave prod', 'promote shop --wave prod --revision 7 --yes', 'promote shop --force'),
    )
    .action((name: string, options: PromoteFlags) =>
      Hub.use(command, (hub) => promote(hub, hub.subscription(name), options)),
    );
}

async function promote(hub: Hub, target: Ref, options: PromoteFlags): Promise<void> {
  const { wave, force, dryRun, yes } = options;
  const asks = wave !== undefined && !yes && !dryRun && process.stdin.isTTY && process.stderr.isTTY;
  const revision = asks ? await agreedRevision(hub, target, options) : options.revision;
  const result = await withProgress('Promoting', () => hub.client.promote(target, { wave, revision, force, dryRun }));
  show(options, result, () => (asks ? [printable(result.message)] : describeAction(result, options)));
}

/** What is promoted is the Revision that was shown, even if a newer one passes while the question stands. */
async function agreedRevision({ client }: Hub, target: Ref, options: PromoteFlags): Promise<number | undefined> {
  const { wave, revision, force } = options;
  const plan = await withProgress('Planning', () => client.promote(target, { wave, revision, force, dryRun: true }));
  const lines = plan.groups.length > 0 ? describeChanges(plan) : ['No cluster would change.'];
  // Like the question, this goes to standard error, which is known to be the terminal.
  print(lines, process.stderr);
  if (await confirm(`Promote Revision ${plan.revision} of ${target.name} to wave ${wave}?`)) return plan.revision;
  throw new Error('nothing was promoted');
}
