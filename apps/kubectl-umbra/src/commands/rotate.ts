import { PATH } from '@umbra/api';
import { counted } from '@umbra/overview';
import { Argument, type Command } from 'commander';
import { Hub } from '../hub.js';
import { agreed } from '../terminal/confirm.js';
import { print } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { printable } from '../terminal/text.js';
import { examples } from './examples.js';

async function rotateKey({ client }: Hub, to: string): Promise<void> {
  const { resealed } = await withProgress('Encrypting with the new key', () =>
    client.request<{ resealed: number }>({ method: 'POST', path: PATH.rotateKey, query: { to }, timeoutMs: 0 }),
  );
  print([
    `The store is encrypted with ${printable(to)} alone; ${counted(resealed, 'value')} changed.`,
    'Keep the old key for as long as you keep older backups.',
  ]);
}

const NEXT_STEPS = {
  start: [
    'The hub has a new CA, and accepts both.',
    'Give every user the new /ca.crt or admin.kubeconfig, and then run `kubectl umbra rotate ca finish`.',
  ],
  finish: ["The old CA's key is destroyed. Take a backup."],
};

async function rotateCa({ client }: Hub, phase: 'start' | 'finish', options: { yes?: boolean }): Promise<void> {
  const question = 'Kubeconfigs from before the start will stop working. Retire the old CA?';
  if (phase === 'finish' && !(await agreed(options, question))) throw new Error('the old CA stays');
  await client.request({ method: 'POST', path: PATH.rotateCa, query: { phase } });
  print(NEXT_STEPS[phase]);
}

export function addRotate(program: Command): void {
  const parent = program.command('rotate').description("Replace the hub's encryption key or its CA, with no restart");
  parent
    .command('key')
    .description('Encrypt the store with another key. If it is cut short, run it again')
    .requiredOption('--to <name>', "the name of a file beside every replica's key file")
    .addHelpText('after', examples('rotate key --to encryption.key.2'))
    .action(({ to }: { to: string }, command: Command) => Hub.use(command, (hub) => rotateKey(hub, to)));
  parent
    .command('ca')
    .description('Make a new CA beside the old one, and later retire the old one')
    .addArgument(new Argument('<phase>').choices(['start', 'finish']))
    .option('-y, --yes', 'do not ask')
    .addHelpText('after', examples('rotate ca start', 'rotate ca finish'))
    .action((phase: 'start' | 'finish', options: { yes?: boolean }, command: Command) =>
      Hub.use(command, (hub) => rotateCa(hub, phase, options)),
    );
}
