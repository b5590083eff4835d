import { spawn } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { onExit } from './leftovers.js';

export interface RunOptions {
  input?: string | Uint8Array;
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  user?: { uid: number; gid: number };
  /** Whether an exit code other than 0 throws. The default is that it does. */
  check?: boolean;
  timeoutMs?: number;
}

export interface RunResult {
  code: number;
  stdout: string;
  stderr: string;
}

const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** Runs a program to its end, with no shell. */
export function run(program: string, args: string[], options: RunOptions = {}): Promise<RunResult> {
  const { input, env, cwd, user, check = true, timeoutMs = 120_000 } = options;
  const child = spawn(program, args, {
    ...user,
    cwd,
    env: { ...process.env, ...env },
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
  });
  const forget = onExit(() => child.kill('SIGKILL'));
  const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  let bytes = 0;
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].on('data', (chunk: Buffer) => {
      output[name].push(chunk);
      bytes += chunk.length;
      if (bytes > MAX_OUTPUT_BYTES) child.kill('SIGKILL');
    });
  }
  // A program need not read its input.
  child.stdin.on('error', () => undefined).end(input);
  return new Promise<RunResult>((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (code, signal) => {
      const stdout = Buffer.concat(output.stdout).toString();
      const stderr = Buffer.concat(output.stderr).toString();
      if (code === 0 || (code !== null && !check)) return resolve({ code, stdout, stderr });
      const ending = child.killed ? 'ran too long or printed too much' : `ended with ${signal ?? `code ${code}`}`;
      reject(new Error(`${[basename(program), ...args].join(' ')} ${ending}:\n${(stderr || stdout).slice(-4000)}`));
    });
  }).finally(forget);
}

/** Every program of that name in the folders of `path`, in order. */
export function programsOnPath(name: string, path = process.env.PATH ?? ''): string[] {
  const folders = path.split(delimiter).filter((folder) => folder !== '');
  return folders.map((folder) => join(folder, name)).filter(isExecutable);
}

export function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The same command, such that the kernel ends it if this process is killed. Only Linux can do that. */
export function boundToThisProcess(program: string, args: string[], signal = 'KILL'): [string, string[]] {
  const [setpriv] = programsOnPath('setpriv');
  return setpriv ? [setpriv, ['--pdeathsig', signal, program, ...args]] : [program, args];
}
