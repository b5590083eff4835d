import type { Command } from 'commander';
import { createProgram } from './program.js';
import { connectionFlags, rewritten, scan, valueOf, type Invocation } from './relay/arguments.js';
import { askKubectl } from './relay/kubectl.js';
import { Route } from './relay/route.js';
import { print } from './terminal/output.js';
import { printable } from './terminal/text.js';

/** The last line of an answer tells the shell what else to offer. */
const WITH_FILES = ':0';
const NO_FILES = ':4';
const ROUTING_FLAGS = [
  '--cluster-id\tOne cluster, by name or ID',
  '--all-clusters\tEvery cluster that you can reach',
  '--cluster-selector\tThe clusters with these labels',
];
/** What an operand of ours is, as the words that come before it in `kubectl get`. */
const OPERANDS: Record<string, string[]> = {
  object: [],
  objects: [],
  templates: [],
  subscription: ['subscriptions.apps.clusternet.io'],
  cluster: ['clusters.umbra.dev'],
  clusters: ['clusters.umbra.dev'],
  'other-cluster': ['clusters.umbra.dev'],
  claim: ['persistentvolumeclaims'],
  tokens: ['tokens.umbra.dev'],
};

/** Answers in the protocol of kubectl's own completion. The last word is the one being typed. */
export async function complete(words: string[]): Promise<number> {
  const lines = await candidates(words.slice(0, -1), words.at(-1) ?? '').catch(() => [NO_FILES]);
  print(lines.map(printable));
  return 0;
}

async function candidates(before: string[], typed: string): Promise<string[]> {
  if (typed.startsWith('--cluster-id=')) return candidates([...before, '--cluster-id'], typed.replace(/^[^=]*=/, ''));
  const invocation = scan(before);
  const ask = async (args: string[]): Promise<string[]> =>
    (await askKubectl(['__complete', ...args, typed])).trimEnd().split('\n');
  const get = (...operands: string[]): Promise<string[]> => ask(['get', ...connectionFlags(invocation), ...operands]);
  const matching = (lines: string[]): string[] => lines.filter((line) => line.startsWith(typed));
  const previous = before.at(-1) ?? '';
  if (previous === '--cluster-id')
    return ask(['get', ...connectionFlags(scan(before.slice(0, -1))), 'clusters.umbra.dev']);
  if (['-n', '--namespace', '--context'].includes(previous))
    return ask(['get', ...connectionFlags(scan(before.slice(0, -1))), previous]);

  const program = createProgram();
  if (invocation.verb === undefined) return [...matching(commandsOf(program)), ...(await ask(before))];
  const command = childOf(program, invocation.verb);
  if (!command) {
    const theirs = await ask(rewritten(invocation, await routeOf(invocation)));
    return typed.startsWith('-') ? [...matching(ROUTING_FLAGS), ...theirs] : theirs;
  }
  const leaf = childOf(command, invocation.operands[0]) ?? command;
  const options = [...leaf.options, ...program.options];
  const awaited = options.find(({ long, short, required }) => required && (long === previous || short === previous));
  if (awaited?.long?.endsWith('revision')) return revisionNumbers(scan(before.slice(0, -1)), typed);
  if (awaited) return awaited.argChoices ? [...matching(awaited.argChoices), NO_FILES] : [WITH_FILES];
  if (typed.startsWith('-')) return [...matching(options.map((each) => `${each.long}\t${each.description}`)), NO_FILES];
  if (leaf.commands.length > 0) return [...matching(commandsOf(leaf)), NO_FILES];
  const expected = leaf.registeredArguments;
  // The values of flags may be among the operands, so their count is trusted only where each position has its own kind.
  const position = expected.every((each) => OPERANDS[each.name()]) ? invocation.operands.length : expected.length;
  const operand = OPERANDS[(expected[position] ?? expected.at(-1))?.name() ?? ''];
  if (!operand) return [expected[0]?.name() === 'source' ? WITH_FILES : NO_FILES];
  return get(...operand, ...(expected[0]?.name() === 'object' ? invocation.operands : []));
}

/** A Revision's name is its Subscription's, a dot, and its number. */
async function revisionNumbers(invocation: Invocation, typed: string): Promise<string[]> {
  const prefix = `${invocation.operands[0]?.split('/').at(-1)}.`;
  const args = ['__complete', 'get', ...connectionFlags(invocation), 'revisions.umbra.dev', prefix + typed];
  const names = (await askKubectl(args)).split('\n').filter((name) => name.startsWith(prefix));
  return [...names.map((name) => name.slice(prefix.length)).filter((rest) => /^\d+$/.test(rest)), NO_FILES];
}

async function routeOf(invocation: Invocation): Promise<string[]> {
  const cluster = valueOf(invocation, 'cluster-id');
  return cluster ? (await Route.of(invocation)).toCluster(cluster) : [];
}

function childOf(parent: Command, name: string | undefined): Command | undefined {
  return parent.commands.find((each) => each.name() === name);
}

function commandsOf(parent: Command): string[] {
  return parent.commands.map((each) => `${each.name()}\t${each.description()}`);
}
