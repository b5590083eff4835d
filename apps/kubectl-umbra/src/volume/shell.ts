import { on } from 'node:events';
import { listSome } from '@umbra/api';
import type { ExecResult } from '@umbra/client';
import { printable } from '../terminal/text.js';
import type { Visit, VolumeJob } from './fleet-run.js';

/** In one cluster, the command has our input and output. In several it has no input, and its lines are prefixed. */
export function shellJob(claim: string, words: string[]): VolumeJob<ExecResult> {
  const command = words.length > 0 ? words : undefined;
  return {
    claim,
    check: ({ clusters }) => {
      if (command || clusters.length === 1) return;
      throw new Error(
        `a shell works in one cluster: choose from ${listSome(clusters, 20)}, or give a command after --`,
      );
    },
    work: (visit) =>
      command && visit.isMany ? visit.volume.shell({ command, signal: visit.signal }) : attached(visit, command),
    report: (outcomes) => {
      for (const outcome of outcomes) {
        if (outcome.status === 'rejected') continue;
        for (const stream of ['stdout', 'stderr'] as const) {
          for (const line of outcome.value[stream].match(/[^\n]*\n|[^\n]+/g) ?? [])
            process[stream].write(`${printable(`[${outcome.cluster}] ${line.replace(/\r?\n$/, '')}`)}\n`);
        }
        process.exitCode = Math.max(Number(process.exitCode ?? 0), outcome.value.exitCode);
      }
    },
  };
}

async function attached({ volume, cluster, board, signal }: Visit, command: string[] | undefined): Promise<ExecResult> {
  const { stdin, stdout, stderr } = process;
  const tty = Boolean(stdin.isTTY && stdout.isTTY);
  // This starts only once the command runs. Until then, Ctrl-C is ours.
  async function* input(): AsyncGenerator<Buffer> {
    board.remove(cluster);
    if (tty) stdin.setRawMode(true);
    yield* stdin as AsyncIterable<Buffer>;
  }
  try {
    return await volume.shell({
      command,
      stdin: input(),
      stdout,
      stderr,
      tty,
      sizes: tty ? sizes() : undefined,
      signal,
    });
  } finally {
    if (tty && !stdin.destroyed) stdin.setRawMode(false);
    stdin.destroy();
  }
}

async function* sizes(): AsyncGenerator<{ columns: number; rows: number }> {
  const resizes = on(process.stdout, 'resize');
  do yield { columns: process.stdout.columns, rows: process.stdout.rows };
  while (!(await resizes.next()).done);
}
