import { InvalidArgumentError, type Command } from 'commander';
import { outputOption, type OutputOptions } from '../terminal/output.js';
import { parseDuration } from '../values.js';
import { copyJob } from '../volume/copy.js';
import { runOnVolumes, type VolumeFlags } from '../volume/fleet-run.js';
import { listJob } from '../volume/list.js';
import { parseCopy, parsePlace } from '../volume/operands.js';
import { shellJob } from '../volume/shell.js';
import { addClusterOptions } from './cluster-options.js';
import { examples } from './examples.js';

type Flags = VolumeFlags & OutputOptions;

export function addVolume(program: Command): void {
  const volume = program.command('volume').description("Copy, list and work on a PersistentVolumeClaim's files");
  const add = (name: string, description: string): Command =>
    addClusterOptions(volume.command(name).description(description))
      .option('--image <image>', 'use a helper pod, with this image (default: busybox)')
      .option('--run-as <uid[:gid]>', 'use a helper pod, as this user', parseUser)
      .option('--fs-group <gid>', 'use a helper pod, and give every file in the volume to this group', parseId)
      .option(
        '--pod-running-timeout <duration>',
        'how long a helper pod may take to start (default: 2m)',
        parseDuration,
      );

  const copy = add('cp', 'Copy a file or directory into or out of a claim')
    .argument('<source>', 'a local path, or CLAIM:PATH')
    .argument('<destination>', 'the other. From several clusters, each gets a directory in it')
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples('volume cp seed.sql data:/import/ --all-clusters', 'volume cp data:/dumps backup --cluster-id c1'),
    )
    .action((source: string, destination: string, flags: Flags) =>
      runOnVolumes(copy, flags, copyJob(parseCopy(source, destination), flags)),
    );

  const list = add('ls', 'List a directory in a claim')
    .argument('<claim>', 'as CLAIM or CLAIM:PATH')
    .addOption(outputOption())
    .addHelpText('after', examples('volume ls data:/import --all-clusters'))
    .action((place: string, flags: Flags) => runOnVolumes(list, flags, listJob(parsePlace(place), flags)));

  const shell = add('shell', "Open a shell, or run a command, in a claim's root directory")
    .argument('<claim>')
    .argument('[command...]', 'after --')
    .addHelpText('after', examples('volume shell data --cluster-id c1', 'volume shell data --all-clusters -- df -h .'))
    .action((operand: string, words: string[], flags: Flags) => {
      const { claim, path } = parsePlace(operand);
      if (!/^\/?$/.test(path)) throw new Error('a shell starts in the root of a claim: give no path');
      return runOnVolumes(shell, flags, shellJob(claim, words));
    });
}

function parseId(text: string): number {
  if (/^\d{1,10}$/.test(text) && Number(text) < 2 ** 31) return Number(text);
  throw new InvalidArgumentError('It must be a numeric ID, such as 1000.');
}

function parseUser(text: string): NonNullable<Flags['runAs']> {
  const [user = '', ...group] = text.split(':');
  return { user: parseId(user), group: group.length > 0 ? parseId(group.join(':')) : undefined };
}
