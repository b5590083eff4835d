import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, existsSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '@umbra/kube';
import { onExit } from './leftovers.js';
import { boundToThisProcess } from './run.js';
import { until } from './until.js';

export interface DaemonOptions {
  name: string;
  program: string;
  args: string[];
  /** Where it runs, and keeps its log. */
  folder: string;
  env?: NodeJS.ProcessEnv;
  user?: { uid: number; gid: number };
  /** Polled after each start until it gives something truthy. */
  ready?: () => unknown;
}

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;

/** A long-running program that can be killed, paused and started again, and does not outlive this process. */
export class Daemon {
  readonly #options: DaemonOptions;
  readonly #logFile: string;
  #running: { child: ChildProcess; exited: Promise<number | null> } | undefined;

  constructor(options: DaemonOptions) {
    this.#options = options;
    this.#logFile = join(options.folder, `${options.name}.log`);
  }

  get pid(): number {
    const pid = this.#running?.child.pid;
    if (pid === undefined) throw new Error(`${this.#options.name} is not running. Its log ends:\n${this.#logTail()}`);
    return pid;
  }

  /** All that it has printed, in every run so far. */
  logs(): string {
    return readFileSync(this.#logFile, 'utf8');
  }

  async start(): Promise<void> {
    const { name, ready = () => true } = this.#options;
    if (this.#running) throw new Error(`${name} is already running`);
    const ended = new AbortController();
    void this.#spawn().then((code) => ended.abort(new Error(`${name} ended with code ${code}`)));
    try {
      await until(`${name} to be ready`, ready, { signal: ended.signal, timeoutMs: START_TIMEOUT_MS, intervalMs: 100 });
    } catch (cause) {
      await this.kill();
      throw new Error(`${messageOf(cause)}\nIts log ends:\n${this.#logTail()}`, { cause });
    }
  }

  /** Resolves to the exit code, which is null if the signal was not handled or nothing was running. */
  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    if (!this.#running) return null;
    const { child, exited } = this.#running;
    child.kill(signal);
    child.kill('SIGCONT');
    const impatience = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    return exited.finally(() => clearTimeout(impatience));
  }

  /** Kills it if it is running, starts it, and waits until it is ready. */
  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  /** Its connections stay open, and get no answer. */
  pause(): void {
    process.kill(this.pid, 'SIGSTOP');
  }

  resume(): void {
    process.kill(this.pid, 'SIGCONT');
  }

  #logTail(): string {
    return this.logs().slice(-3000);
  }

  #spawn(): Promise<number | null> {
    const { program, args, folder, env, user } = this.#options;
    const log = openSync(this.#logFile, 'a');
    // In a group of its own, Ctrl-C reaches it only through us, so things stop in order.
    const child = spawn(...boundToThisProcess(program, args), {
      ...user,
      cwd: folder,
      env: { ...process.env, ...env },
      stdio: ['ignore', log, log],
      detached: true,
    });
    closeSync(log);
    const forget = onExit(() => child.kill('SIGKILL'));
    // Its log goes with its folder, and the tests that fail after a crash can only say that nothing answers.
    child.on('exit', (code, signal) => {
      if (!child.killed && code !== 0 && existsSync(this.#logFile))
        console.error(`${this.#options.name} ended by itself (${signal ?? code}). Its log ends:\n${this.#logTail()}`);
    });
    const exited = new Promise<number | null>((resolve) => {
      child.on('exit', resolve).on('error', () => resolve(null));
    }).finally(() => {
      forget();
      this.#running = undefined;
    });
    this.#running = { child, exited };
    return exited;
  }
}
