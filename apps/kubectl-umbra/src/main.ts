import { basename } from 'node:path';
import { messageOf } from '@umbra/kube';
import { scan } from './relay/arguments.js';
import { relay } from './relay/relay.js';
import { printableLines } from './terminal/text.js';

const OWN_COMMANDS = new Set([
  ...['status', 'progress', 'tree', 'why', 'plan', 'history', 'compare', 'console'],
  ...[
    'subscribe',
    'chart',
    'override',
    'pause',
    'resume',
    'approve',
    'abandon',
    'undo',
    'promote',
    'cluster',
    'accept',
  ],
  ...['token', 'grant', 'chown', 'kubeconfig', 'volume', 'doctor', 'rotate', 'help'],
]);

/** What kubectl runs to complete a plugin's arguments. It is this same program under another name. */
const COMPLETER = 'kubectl_complete-umbra';

async function main(args: string[]): Promise<number> {
  // Our own commands are loaded late, so that kubectl's verbs start sooner.
  if (args[0] === '__complete') return (await import('./complete.js')).complete(args.slice(1));
  const invocation = scan(args);
  if (invocation.verb !== undefined && !OWN_COMMANDS.has(invocation.verb)) return relay(invocation);
  return (await import('./program.js')).runProgram(args);
}

const prefix = basename(process.argv[1] ?? '') === COMPLETER ? ['__complete'] : [];
process.exitCode = await main([...prefix, ...process.argv.slice(2)]).catch((error: unknown) => {
  process.stderr.write(`error: ${printableLines(messageOf(error))}\n`);
  return 1;
});
