import { describeKey } from '@umbra/api';
import type { Comparison } from '@umbra/client';
import { counted } from '@umbra/overview';
import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { diffLines } from '../terminal/diff.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { paint, printable } from '../terminal/text.js';
import { examples } from './examples.js';

export function addCompare(program: Command): void {
  const command = program
    .command('compare')
    .description('Show how two clusters differ in what a Subscription sends them')
    .argument('<subscription>')
    .argument('<cluster>', 'by name or ID')
    .argument('<other-cluster>', 'by name or ID')
    .addOption(outputOption())
    .addHelpText('after', examples('compare shop dev prod'))
    .action((name: string, first: string, second: string, options: OutputOptions) =>
      Hub.use(command, async (hub) => {
        const clusters = await Promise.all([hub.clusterName(first), hub.clusterName(second)]);
        const comparison = await hub.client.compare(hub.subscription(name), clusters);
        show(options, comparison, () => describeComparison(comparison));
      }),
    );
}

function describeComparison({ clusters, differences }: Comparison): string[] {
  const legend = clusters.map(({ name, revision }, index) => {
    const line = printable(`${name}: ${revision === undefined ? 'no Revision' : `Revision ${revision}`}`);
    return index === 0 ? paint('red', `- ${line}`) : paint('green', `+ ${line}`);
  });
  const sections = differences.flatMap(({ object, causes, first, second, note }) => {
    const isInOne = !first !== !second;
    const state = isInOne ? `is sent only to ${clusters[first ? 0 : 1]?.name}` : 'differs';
    const heading = `${describeKey(object)} ${state} (${causes.join(', ')}${note ? `: ${note}` : ''})`;
    const diff = isInOne ? [] : diffLines(first, second);
    return [paint('bold', printable(heading)), ...diff.map((line) => `    ${line}`), ''];
  });
  const total = differences.length > 0 ? `${counted(differences.length, 'difference')}.` : 'Both are sent the same.';
  return [...legend, '', ...sections, total];
}
