import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { listSome } from '@umbra/api';
import { mapBounded } from '@umbra/overview';
import { paint, printable } from '../terminal/text.js';
import { startKubectl, wasInterrupted } from './kubectl.js';

/** Each is a kubectl process. Commands that never end cannot take turns. */
const MAX_ENDLESS = 50;

export interface EachOptions {
  readsInput: boolean;
  isEndless: boolean;
}

/** Runs kubectl once for each cluster, with the cluster's name before every line. Gives the worst exit code. */
export async function runInEach(
  clusters: string[],
  argsFor: (cluster: string) => string[],
  { readsInput, isEndless }: EachOptions,
): Promise<number> {
  if (isEndless && clusters.length > MAX_ENDLESS) {
    throw new Error(`cannot follow ${clusters.length} clusters, only ${MAX_ENDLESS}: give --cluster-selector`);
  }
  const input = readsInput ? await buffer(process.stdin) : undefined;
  // Once nobody reads the output, as after `| head`, each kubectl should stop as it would by itself.
  process.stdout.setMaxListeners(0).on('error', () => process.kill(process.pid, 'SIGTERM'));
  process.stderr.setMaxListeners(0);
  const runIn = async (cluster: string): Promise<number> => {
    if (wasInterrupted()) return 130;
    const { child, ended } = startKubectl(argsFor(cluster), 'pipe');
    // A command need not read its input.
    child.stdin?.on('error', () => undefined).end(input);
    const [code] = await Promise.all([
      ended,
      copyLines(child.stdout as Readable, process.stdout, cluster),
      copyLines(child.stderr as Readable, process.stderr, cluster),
    ]);
    return code;
  };
  const codes = await mapBounded(clusters, runIn, isEndless ? MAX_ENDLESS : undefined);
  const failed = clusters.filter((_, index) => codes[index] !== 0);
  if (failed.length > 0 && !wasInterrupted()) {
    process.stderr.write(`error: failed in ${failed.length} of ${clusters.length} clusters: ${listSome(failed, 20)}\n`);
  }
  return Math.max(...codes);
}

async function copyLines(input: Readable, output: NodeJS.WriteStream, cluster: string): Promise<void> {
  const prefix = paint('cyan', `[${printable(cluster)}]`, output);
  for await (const line of createInterface({ input, crlfDelay: Infinity })) {
    if (!output.write(`${prefix} ${printable(line)}\n`)) await once(output, 'drain').catch(() => undefined);
  }
}
