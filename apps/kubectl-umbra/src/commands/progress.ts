import { setTimeout as sleep } from 'node:timers/promises';
import { LABEL, type Subscription } from '@umbra/api';
import type { Delivery } from '@umbra/client';
import { DELIVERIES, rolloutOf, SUBSCRIPTIONS, verdictOf, type Goal, type RolloutView } from '@umbra/overview';
import { Option, type Command } from 'commander';
import { Hub, unlessUnreadable } from '../hub.js';
import { Mirror } from '../mirror.js';
import { outputOption, print, show, type OutputOptions } from '../terminal/output.js';
import { REDRAW_MS, Screen } from '../terminal/screen.js';
import { printable } from '../terminal/text.js';
import { parseCount, parseDuration } from '../values.js';
import { examples } from './examples.js';
import { causesIn, describeRollout } from './rollout-view.js';

interface ProgressOptions extends OutputOptions, Goal {
  watch?: boolean;
  wait?: boolean;
  timeout?: number;
}

/** What is known of a Subscription at one moment. `trouble` says why that may be out of date. */
type Sight = { subscription: Subscription; view: RolloutView; trouble?: string };

export function addProgress(program: Command): void {
  const command = program
    .command('progress')
    .description("Show a rollout's waves and clusters, and what it waits for")
    .argument('<subscription>')
    .option('-w, --watch', 'keep it up to date')
    .addOption(new Option('--wait', 'exit with 0 when it is done, or with 1 when it fails').conflicts('watch'))
    .option('--wave <name>', 'with --wait: only until this wave is passed')
    .option('--revision <number>', 'with --wave: by this Revision (default: the newest)', parseCount)
    .option('--timeout <duration>', 'with --wait: exit with 2 after so long', parseDuration)
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples('progress shop --watch', 'progress shop --wait --timeout 30m', 'progress shop --wait --wave staging'),
    )
    .action((name: string, options: ProgressOptions) => {
      const { wait, wave, revision, timeout } = options;
      if (!wait && (wave ?? timeout) !== undefined) throw new Error('--wave and --timeout need --wait');
      if (revision && wave === undefined) throw new Error('--revision needs --wait and --wave');
      return Hub.use(command, async (hub) => {
        const subscription = await hub.client.get<Subscription>(hub.subscription(name));
        if (wait) return waitFor(sightsOf(hub, subscription), options);
        if (options.watch) return watch(sightsOf(hub, subscription), options);
        const deliveries = await hub.client.deliveries(subscription).catch(unlessUnreadable);
        const view = rolloutOf(subscription, deliveries?.items ?? []);
        show(options, view, () => describeRollout(view, Date.now()));
      });
    });
}

/** Goes on while the hub is away, with what was last seen, so that a timeout still ends the wait. */
async function* sightsOf({ client }: Hub, first: Subscription): AsyncGenerator<Sight> {
  const { name, namespace, uid } = first.metadata;
  const fieldSelector = `metadata.name=${name}`;
  const labelSelector = `${LABEL.subscription}=${uid}`;
  const subscriptions = new Mirror<Subscription>(client, { ...SUBSCRIPTIONS, namespace }, { fieldSelector });
  const deliveries = new Mirror<Delivery>(client, { ...DELIVERIES, namespace }, { labelSelector, isOptional: true });
  for (; ; await sleep(REDRAW_MS)) {
    const [named, own] = [subscriptions.read(), deliveries.read()];
    const trouble = subscriptions.trouble ?? deliveries.trouble;
    if (!(named && own) && !trouble) continue;
    const subscription = (named ?? [first]).find(({ metadata }) => metadata.uid === uid);
    if (!subscription) throw new Error(`Subscription ${name} has been deleted`);
    yield { subscription, view: rolloutOf(subscription, own ?? []), trouble };
  }
}

async function watch(sights: AsyncIterable<Sight>, options: OutputOptions): Promise<void> {
  const screen = new Screen(options);
  for await (const { view, trouble } of sights) screen.update(view, () => describeRollout(view, Date.now()), trouble);
}

/**
 * Each step goes to standard error, for a pipeline's log, and the state at the end to standard output. The steps include
 * what clusters say, since an undo takes that away.
 */
async function waitFor(sights: AsyncIterable<Sight>, options: ProgressOptions): Promise<void> {
  const deadline = performance.now() + (options.timeout ?? Infinity) * 1000;
  let said: string[] = [];
  for await (const { subscription, view, trouble } of sights) {
    const { outcome, message } = verdictOf(subscription, options);
    const line = printable(trouble ? `${message} This may be out of date: ${trouble}` : message);
    if (outcome === 'Waiting' && performance.now() < deadline) {
      const lines = [line, ...causesIn(view).map((cause) => `  ${printable(cause)}`)];
      print(
        lines.filter((each) => !said.includes(each)),
        process.stderr,
      );
      said = lines;
      continue;
    }
    show(options, view, () => describeRollout(view, Date.now()));
    if (outcome === 'Failed') throw new Error(message);
    if (outcome === 'Waiting') {
      process.stderr.write(`error: timed out. ${line}\n`);
      process.exitCode = 2;
    } else if (options.wave !== undefined) process.stderr.write(`${line}\n`);
    return;
  }
}
