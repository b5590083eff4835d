import { listSome, type RolloutSpec, type RolloutWindow, type Wave } from '@umbra/api';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { listed, parseDuration, parseLabels, repeated } from '../values.js';

export interface RolloutOptions {
  waves?: Wave[];
  wavesBy?: Wave[];
  soak?: number;
  deadline?: number;
  maxFailures?: number | string;
  undoOnFailure?: boolean;
  skipUnreachable?: boolean;
  manual?: string[];
  check?: string[];
  maxConcurrent?: string[];
  window?: string[];
}

export function addRolloutOptions(command: Command): Command {
  return command
    .option('--waves <sizes>', 'send changes in waves of so many clusters, such as 1,25%', parseSizes)
    .addOption(
      new Option('--waves-by <label=values>', 'or in a wave for each value of a label, such as env=dev,prod')
        .argParser(parseLabelValues)
        .conflicts('waves'),
    )
    .option('--soak <duration>', 'how long a wave must stay healthy', parseDuration)
    .option('--deadline <duration>', 'a cluster that is not healthy for so long has failed', parseDuration)
    .option('--max-failures <amount>', "how many of a wave's clusters may fail, such as 1 or 10%", amountOf)
    .option('--undo-on-failure', 'undo a Revision that fails, rather than halt')
    .option('--skip-unreachable', 'go on without clusters that are offline or frozen')
    .option('--manual <waves>', 'these waves wait for `promote --wave`', listed)
    .option('--check <[wave=]job>', 'a Job that must complete in that wave, or in each', repeated)
    .option('--max-concurrent <[wave=]amount>', 'how many clusters are updated at a time', repeated)
    .option(
      '--window <[wave=]window>',
      "when updates may start, such as 'prod=0 9 * * 1-4 6h Europe/Berlin'",
      repeated,
    );
}

function parseSizes(text: string): Wave[] {
  return listed(text).map((size) => {
    const [, amount, percent] = /^([1-9]\d{0,5})(%?)$/.exec(size) ?? [];
    if (!amount) throw new InvalidArgumentError('Each wave must be a count or a percentage, as in 1,25%.');
    return percent ? { percent: Number(amount) } : { count: Number(amount) };
  });
}

function parseLabelValues(text: string): Wave[] {
  const [, label, values] = /^([^=,]+)=([^=]+)$/.exec(text) ?? [];
  if (!values) throw new InvalidArgumentError('It must be a label and its values in order, as in env=dev,prod.');
  return listed(values).map((value) => ({
    // A label's value may have characters that a wave's name may not.
    name: value.toLowerCase().replace(/[_.]/g, '-'),
    clusterSelector: { matchLabels: parseLabels(`${label}=${value}`) },
  }));
}

/** The hub checks what is not a number. */
function amountOf(text: string): number | string {
  return /^\d{1,9}$/.test(text) ? Number(text) : text;
}

function windowOf(text: string): RolloutWindow {
  const words = text.trim().split(/\s+/);
  const [duration, timeZone, extra] = words.slice(5);
  if (!duration || extra) throw new Error('--window takes five cron fields, a duration and optionally a time zone');
  return { schedule: words.slice(0, 5).join(' '), duration, timeZone };
}

export function rolloutSpecOf(options: RolloutOptions): RolloutSpec | undefined {
  const { soak, deadline, maxFailures, undoOnFailure, skipUnreachable, manual, check, maxConcurrent, window } = options;
  const given = options.waves ?? options.wavesBy;
  if (!given) {
    const gates = { soak, deadline, maxFailures, undoOnFailure, skipUnreachable, manual, check, maxConcurrent, window };
    const [name] = Object.entries(gates).find(([, value]) => value !== undefined) ?? [];
    if (name) throw new Error(`--${name.replace(/[A-Z]/g, '-$&').toLowerCase()} needs --waves or --waves-by`);
    return undefined;
  }
  const waves = given.map((wave) => ({ ...wave }));
  const names = waves.map(({ name }, at) => name ?? String(at + 1));
  const named = (name: string): Wave => {
    const wave = waves[names.indexOf(name)];
    if (!wave) throw new Error(`there is no wave ${name}: the waves are ${listSome(names, 50)}`);
    return wave;
  };
  /** A value that names no wave is for each, and comes first, so that one which names a wave wins. */
  const byWave = (texts: string[] = []): [Wave, string][] => [
    ...texts.flatMap((text) => (text.includes('=') ? [] : waves.map((wave): [Wave, string] => [wave, text]))),
    ...texts.flatMap((text): [Wave, string][] => {
      const at = text.indexOf('=');
      return at < 0 ? [] : [[named(text.slice(0, at)), text.slice(at + 1)]];
    }),
  ];
  for (const name of manual ?? []) named(name).approval = 'Manual';
  for (const [wave, job] of byWave(check)) wave.check = { job: job.replace(/^jobs?(\.batch)?\//, '') };
  for (const [wave, amount] of byWave(maxConcurrent)) wave.maxConcurrent = amountOf(amount);
  for (const [wave, text] of byWave(window)) (wave.windows ??= []).push(windowOf(text));
  return {
    waves,
    soakSeconds: soak,
    progressDeadlineSeconds: deadline,
    maxFailures,
    onFailure: undoOnFailure ? 'Undo' : undefined,
    unreachable: skipUnreachable ? 'Skip' : undefined,
  };
}
