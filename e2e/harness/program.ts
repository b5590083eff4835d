import type { Daemon } from './daemon.js';
import type { Teardown } from './teardown.js';

/** The controls of a server under test. */
export interface Program {
  readonly pid: number;
  /** All that it has printed, in every run so far. */
  logs(): string;
  /** With SIGKILL, unless told otherwise. Resolves to the exit code once it has gone. Its data stays. */
  kill(signal?: NodeJS.Signals): Promise<number | null>;
  /** Kills it if it is running, starts it as before, and waits until it is ready. */
  restart(): Promise<void>;
  pause(): void;
  resume(): void;
  /** Ends it for good, and removes the files that the harness made for it. */
  stop(): Promise<void>;
}

export async function startProgram(
  daemon: Daemon,
  teardown: Teardown,
  stopSignal: NodeJS.Signals = 'SIGKILL',
): Promise<Program> {
  teardown.add(() => daemon.kill(stopSignal));
  await daemon.start();
  return {
    get pid() {
      return daemon.pid;
    },
    logs: () => daemon.logs(),
    kill: (signal = stopSignal) => daemon.kill(signal),
    restart: () => daemon.kill(stopSignal).then(() => daemon.start()),
    pause: () => daemon.pause(),
    resume: () => daemon.resume(),
    stop: () => teardown.run(),
  };
}
