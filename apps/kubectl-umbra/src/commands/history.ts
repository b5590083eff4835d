import type { Subscription } from '@umbra/api';
import type { Ref } from '@umbra/client';
import { hasCode } from '@umbra/kube';
import { historyOf } from '@umbra/overview';
import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { parseCount } from '../values.js';
import { examples } from './examples.js';
import { describeDiff, describeHistory } from './history-view.js';

export function addHistory(program: Command): void {
  const command = program
    .command('history')
    .description("List a Subscription's Revisions: who changed what, and which clusters run it")
    .argument('<subscription>')
    .option('--revision <number>', 'show how this Revision differs from the one before', parseCount)
    .addOption(outputOption())
    .addHelpText('after', examples('history shop', 'history shop --revision 3'))
    .action((name: string, options: OutputOptions & { revision?: number }) =>
      Hub.use(command, (hub) =>
        options.revision === undefined
          ? list(hub, hub.subscription(name), options)
          : diff(hub, hub.subscription(name), options.revision, options),
      ),
    );
}

async function list({ client }: Hub, target: Ref, options: OutputOptions): Promise<void> {
  const subscription = await client.get<Subscription>(target);
  // Deliveries come first. Read last, they could name a Revision that was recorded in between, and it would look unrecorded.
  const deliveries = await client.deliveries(subscription);
  const revisions = await client.revisions(subscription);
  const history = historyOf(subscription, revisions.items, deliveries.items);
  show(options, history, () => describeHistory(history, Date.now()));
}

async function diff({ client }: Hub, target: Ref, revision: number, options: OutputOptions): Promise<void> {
  const found = await client.revisionDiff(target, revision).catch(async (cause: unknown) => {
    if (!hasCode(cause, 404)) throw cause;
    const kept = (await client.revisions(target)).items.map(({ spec }) => spec.revision);
    throw new Error(
      `Subscription ${target.name} has no Revision ${revision}: it keeps ${kept.join(', ') || 'none yet'}`,
      { cause },
    );
  });
  show(options, found, () => describeDiff(found));
}
