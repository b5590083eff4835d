import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Subscription } from '@umbra/api';
import type { Collection, Delivery } from '@umbra/client';
import { hasCode } from '@umbra/kube';
import { CLUSTERS, DELIVERIES, SUBSCRIPTIONS, summarize } from '@umbra/overview';
import type { Command } from 'commander';
import { Hub, unlessUnreadable } from '../hub.js';
import { Mirror } from '../mirror.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { REDRAW_MS, Screen } from '../terminal/screen.js';
import { examples } from './examples.js';
import { describeSummary } from './summary.js';

export function addStatus(program: Command): void {
  const command = program
    .command('status')
    .description('Sum up the fleet on one screen')
    .option('-w, --watch', 'keep it up to date')
    .addOption(outputOption())
    .addHelpText('after', examples('status', 'status -n team-a --watch'))
    .action((options: OutputOptions & { watch?: boolean }) =>
      Hub.use(command, async (hub) => {
        const visible = await visibleSubscriptions(hub);
        if (options.watch) return watch(hub, visible, options);
        const [clusters, subscriptions, deliveries] = await Promise.all([
          hub.client.list<Cluster>(CLUSTERS),
          hub.client.list<Subscription>(visible),
          hub.client.list<Delivery>({ ...visible, ...DELIVERIES }).catch(unlessUnreadable),
        ]);
        const summary = summarize(clusters.items, subscriptions.items, deliveries?.items);
        show(options, summary, () => describeSummary(summary));
      }),
    );
}

/** Those of every namespace, unless one was named or the user may not see so far. */
async function visibleSubscriptions({ client, namespace, isNamespaceGiven }: Hub): Promise<Collection> {
  if (isNamespaceGiven) return { ...SUBSCRIPTIONS, namespace };
  try {
    await client.pages(SUBSCRIPTIONS, { limit: 1 }).next();
    return SUBSCRIPTIONS;
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return { ...SUBSCRIPTIONS, namespace };
  }
}

async function watch({ client }: Hub, visible: Collection, options: OutputOptions): Promise<void> {
  const mirrors = [
    new Mirror<Cluster>(client, CLUSTERS),
    new Mirror<Subscription>(client, visible),
    new Mirror<Delivery>(client, { ...visible, ...DELIVERIES }, { isOptional: true }),
  ] as const;
  for (const screen = new Screen(options); ; await sleep(REDRAW_MS)) {
    const [clusters, subscriptions, deliveries] = [mirrors[0].read(), mirrors[1].read(), mirrors[2].read()];
    if (!clusters || !subscriptions || !deliveries) continue;
    const summary = summarize(clusters, subscriptions, deliveries);
    screen.update(summary, () => describeSummary(summary), mirrors.find(({ trouble }) => trouble)?.trouble);
  }
}
