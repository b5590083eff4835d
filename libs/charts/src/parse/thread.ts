import { messageOf } from '@umbra/kube';
import { pool, worker } from 'workerpool';
import { ChartError } from '../chart-error.js';
import { TASKS, type Parse } from './tasks.js';

const LIMIT = { ms: 60_000, megabytes: 1024 };
/** A thread that has parsed a large index holds on to its memory. */
const IDLE_MS = 30_000;

/** For the threads that `parseOnThread` starts. */
export const serveParsing = (): void => worker(TASKS);

/** `program` is a file that calls `serveParsing` when it is not on the main thread. */
export function parseOnThread(program: string, signal: AbortSignal): Parse {
  const workerThreadOpts = { resourceLimits: { maxOldGenerationSizeMb: LIMIT.megabytes } };
  const threads = pool(program, { workerType: 'thread', maxWorkers: 2, workerThreadOpts });
  const idle = setTimeout(() => {
    if (threads.stats().busyWorkers === 0) void threads.terminate();
  }, IDLE_MS).unref();
  signal.addEventListener('abort', () => void threads.terminate(true));
  return async (name, ...args) => {
    try {
      return (await threads.exec(name, args).timeout(LIMIT.ms)) as never;
    } catch (error) {
      const isOver = /timed out|terminated/i.test(messageOf(error));
      throw isOver
        ? new ChartError('TooLarge', `reading it takes over ${LIMIT.ms / 1000} seconds or ${LIMIT.megabytes} MiB`)
        : new ChartError('InvalidChart', messageOf(error));
    } finally {
      idle.refresh();
    }
  };
}
