import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Subscription } from '@umbra/api';
import type { Collection, Delivery } from '@umbra/client';
import { hasCode, type KubeObject } from '@umbra/kube';
import type { Command } from 'commander';
import { CLUSTERS, DELIVERIES, Hub, SUBSCRIPTIONS } from '../hub.js';
import { outputOption, print, show, type OutputOptions } from '../terminal/output.js';
import { printable } from '../terminal/text.js';
import { examples } from './examples.js';
import { describeSummary, summarize } from './summary.js';

const REDRAW_MS = 250;
const CLEAR_SCREEN = '\x1b[H\x1b[J';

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

/** A Grant may cover Subscriptions and not their Deliveries. The summary then goes without Revisions. */
function unlessUnreadable(error: unknown): undefined {
  if (!hasCode(error, 403)) throw error;
}

/** The latest whole view of a collection, which is absent until the first listing ends. */
interface Mirror<T> {
  objects?: Map<string | undefined, T>;
  trouble?: string;
}

async function follow<T extends KubeObject>({ client }: Hub, collection: Collection, mirror: Mirror<T>): Promise<void> {
  let objects = new Map<string | undefined, T>();
  const onError = (error: Error): void => void (mirror.trouble = error.message);
  for await (const event of client.watch<T>(collection, { onError })) {
    mirror.trouble = undefined;
    if (event.type === 'RESYNC') objects = new Map();
    else if (event.type === 'SYNCED') mirror.objects = objects;
    else if (event.type === 'DELETED') objects.delete(event.object.metadata.uid);
    else objects.set(event.object.metadata.uid, event.object);
  }
}

async function watch(hub: Hub, visible: Collection, options: OutputOptions): Promise<void> {
  const clusters: Mirror<Cluster> = {};
  const subscriptions: Mirror<Subscription> = {};
  const deliveries: Mirror<Delivery> = {};
  const ended = Promise.all([
    follow(hub, CLUSTERS, clusters),
    follow(hub, visible, subscriptions),
    follow(hub, { ...visible, ...DELIVERIES }, deliveries).catch((error: unknown) => {
      unlessUnreadable(error);
      deliveries.objects = new Map();
      deliveries.trouble = undefined;
    }),
  ]);
  let isOver = false;
  void ended.catch(() => undefined).then(() => (isOver = true));
  for (let shown = ''; !isOver; await sleep(REDRAW_MS)) {
    if (!clusters.objects || !subscriptions.objects || !deliveries.objects) continue;
    const summary = summarize(
      [...clusters.objects.values()],
      [...subscriptions.objects.values()],
      [...deliveries.objects.values()],
    );
    const trouble = clusters.trouble ?? subscriptions.trouble ?? deliveries.trouble;
    const state = JSON.stringify([summary, trouble]);
    if (state === shown) continue;
    if (!options.output && process.stdout.isTTY) process.stdout.write(CLEAR_SCREEN);
    else if (shown && options.output !== 'json') print(['---']);
    show(options, summary, () => describeSummary(summary));
    if (trouble) process.stderr.write(`Warning: this may be out of date: ${printable(trouble)}\n`);
    shown = state;
  }
  await ended;
}
