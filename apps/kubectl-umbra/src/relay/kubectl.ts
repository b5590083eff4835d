import { spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { printableLines } from '../terminal/text.js';

const FORWARDED = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
const running = new Set<ChildProcess>();
let received: NodeJS.Signals | undefined;

export interface Started {
  child: ChildProcess;
  /** Its exit code, as a shell would give it. */
  ended: Promise<number>;
}

function forward(signal: NodeJS.Signals): void {
  received = signal;
  for (const child of running) child.kill(signal);
}

/** Whether the user has asked us to stop, so that no further command should start. */
export function wasInterrupted(): boolean {
  return received !== undefined;
}

/** Starts the user's own kubectl. While any is running, our signals are theirs to act on. */
export function startKubectl(args: string[], stdio: StdioOptions): Started {
  const child = spawn('kubectl', args, { stdio });
  if (running.size === 0) for (const signal of FORWARDED) process.on(signal, forward);
  running.add(child);
  const ended = new Promise<number>((resolve, reject) => {
    child.on('error', (cause: NodeJS.ErrnoException) => {
      const problem =
        cause.code === 'ENOENT' ? 'kubectl is not on PATH: install it' : `cannot run kubectl: ${cause.code}`;
      reject(new Error(problem, { cause }));
    });
    child.on('close', (code, signal) => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0)));
  }).finally(() => {
    running.delete(child);
    if (running.size === 0) for (const signal of FORWARDED) process.off(signal, forward);
  });
  return { child, ended };
}

/** Gives kubectl the terminal, and ends as it does. A shell's loop stops only if we die of the same signal. */
export async function becomeKubectl(args: string[]): Promise<number> {
  const { child, ended } = startKubectl(args, 'inherit');
  const code = await ended;
  if (child.signalCode) process.kill(process.pid, child.signalCode);
  return code;
}

/** What kubectl prints. Its warnings are passed on, and its error becomes ours. */
export async function askKubectl(args: string[]): Promise<string> {
  const { child, ended } = startKubectl(args, ['ignore', 'pipe', 'pipe']);
  const [code, stdout, stderr] = await Promise.all([
    ended,
    text(child.stdout as Readable),
    text(child.stderr as Readable),
  ]);
  if (code !== 0) {
    // A failed discovery is logged several times over before the line that is meant for people.
    const lines = stderr.split('\n').filter((line) => !/^[EWI]\d{4} /.test(line));
    throw new Error(
      lines
        .join('\n')
        .trim()
        .replace(/^error: /, '') || `kubectl ended with code ${code}`,
    );
  }
  if (stderr) process.stderr.write(printableLines(stderr));
  return stdout;
}

export async function askKubectlForJson<T>(args: string[]): Promise<T> {
  return JSON.parse(await askKubectl([...args, '--output=json'])) as T;
}
