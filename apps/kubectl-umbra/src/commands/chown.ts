import { describeKey, keyOf, parseKey, type Contents, type ObjectKey } from '@umbra/api';
import type { ActionResult, Target } from '@umbra/client';
import { hasCode, messageOf, StatusError, type KubeObject } from '@umbra/kube';
import { isSubscription, mapBounded } from '@umbra/overview';
import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { outputOption, print, show } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { printable } from '../terminal/text.js';
import { repeated } from '../values.js';
import { describeAction, DRY_RUN_FLAG, type ActionFlags } from './action.js';
import { examples } from './examples.js';
import { FILENAME_FLAG, inItsNamespace, objectsInFiles, RECURSIVE_FLAG, type FileOptions } from './files.js';

interface ChownOptions extends ActionFlags, FileOptions {
  templates?: boolean;
}

type Outcome = { object: ObjectKey } & (ActionResult | { error: string });

export function addChown(program: Command): void {
  const command = program
    .command('chown')
    .description('Take over Subscriptions, templates or overrides, so that they are sent on your rights')
    .argument('[objects...]', 'each as KIND/NAME')
    .option(...FILENAME_FLAG, repeated)
    .option(...RECURSIVE_FLAG)
    .option('--templates', 'also the templates that each Subscription sends, dependencies included')
    .option(...DRY_RUN_FLAG)
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples('chown sub/shop --templates', 'chown deploy/web cm/web', 'chown -f app.yaml --dry-run'),
    )
    .action(async (words: string[], options: ChownOptions) => {
      if (words.length === 0 && !options.filename) throw new Error('say what to take over: KIND/NAME, or -f');
      const written = await objectsInFiles(options);
      await Hub.use(command, async (hub) => {
        const named = await mapBounded(words, (word) => hub.find([word]));
        const placed = await Promise.all(written.map((object) => inItsNamespace(hub, object, written)));
        await chownAll(hub, await targetsOf(hub, [...named, ...placed], options), options);
      });
    });
}

/** Each object once, however many ways it was named. */
async function targetsOf(
  { client }: Hub,
  objects: KubeObject[],
  options: ChownOptions,
): Promise<Map<ObjectKey, Target>> {
  const targets = new Map<ObjectKey, Target>(objects.map((object) => [keyOf(object), object]));
  if (!options.templates) return targets;
  const subscriptions = objects.filter(isSubscription);
  if (subscriptions.length === 0) throw new Error('--templates needs a Subscription, such as sub/shop');
  for (const subscription of subscriptions) {
    const { items } = await client.get<Contents>(subscription, { subresource: 'contents' });
    for (const { object, apiVersion } of items) targets.set(object, { ...parseKey(object), apiVersion });
  }
  return targets;
}

/** As with kubectl's own verbs, one refusal does not stop the rest, and the exit code tells of it. */
async function chownAll({ client }: Hub, targets: Map<ObjectKey, Target>, options: ChownOptions): Promise<void> {
  const results: Outcome[] = [];
  for (const [object, target] of targets) {
    try {
      const result = await withProgress(`Taking over ${describeKey(object)}`, () =>
        client.chown(target, { dryRun: options.dryRun }),
      );
      results.push({ object, ...result });
      if (!options.output) print(describeAction(result, options));
    } catch (error) {
      if (!(error instanceof StatusError)) throw error;
      const hasNoOwner = hasCode(error, 404) && !error.details?.name;
      const message = hasNoOwner
        ? `${describeKey(object)} is not a Subscription, a template or an override`
        : messageOf(error);
      results.push({ object, error: message });
      process.stderr.write(`error: ${printable(message)}\n`);
      process.exitCode = 1;
    }
  }
  show(options, { results }, () => []);
}
