// Parsing that can take seconds is done on other threads.
import type { YamlThread } from '@umbra/apiserver';
import { ChartError, type Parse } from '@umbra/charts';
import { messageOf, StatusError } from '@umbra/kube';
import { pool, type Pool } from 'workerpool';

const LIMIT = { ms: 60_000, mebibytes: 1024 };
const OVER_LIMIT = `reading it takes over ${LIMIT.ms / 1000} seconds or ${LIMIT.mebibytes} MiB`;
/** A thread that has parsed something large holds on to its memory. */
const IDLE_MS = 30_000;
/** Nearly all that a parser allocates lives until it ends, so V8's 48 MiB for short-lived objects would be wasted. */
const YOUNG_MIB = 6;

type Run = (task: string, args: unknown[]) => Promise<unknown>;

/** The bundle of `parsing-thread.ts`, which the build puts here as text, so that the hub is still one file. */
declare const PARSING_THREAD: string;

/** Threads start when they are needed, and end when they are not. */
function startThreads(maxWorkers: number, signal: AbortSignal): Run {
  const resourceLimits = { maxOldGenerationSizeMb: LIMIT.mebibytes, maxYoungGenerationSizeMb: YOUNG_MIB };
  const workerThreadOpts = { eval: true, resourceLimits };
  let threads: Pool | undefined;
  const idle = setTimeout(() => void (threads?.stats().busyWorkers === 0 && threads.terminate()), IDLE_MS).unref();
  signal.addEventListener('abort', () => void threads?.terminate(true));
  return async (task, args) => {
    threads ??= pool(PARSING_THREAD, { workerType: 'thread', maxWorkers, workerThreadOpts });
    try {
      return (await threads.exec(task, args).timeout(LIMIT.ms)) as unknown;
    } finally {
      idle.refresh();
    }
  };
}

const isOverLimit = (error: unknown): boolean =>
  /^(Promise timed out|Workerpool Worker terminated)/.test(messageOf(error));

export function chartParser(signal: AbortSignal): Parse {
  const run = startThreads(2, signal);
  return (task, ...args) =>
    run(task, args).catch((error: unknown) => {
      throw isOverLimit(error)
        ? new ChartError('TooLarge', OVER_LIMIT)
        : new ChartError('InvalidChart', messageOf(error));
    }) as never;
}

export function startYamlThread(signal: AbortSignal): YamlThread {
  const run = startThreads(1, signal);
  return (task, text) =>
    run(task, [text]).catch((error: unknown) => {
      // An error keeps its fields on the way between threads, but not its class.
      const { code, reason } = error as Partial<StatusError>;
      if (isOverLimit(error)) throw new StatusError(413, 'RequestEntityTooLarge', OVER_LIMIT);
      throw typeof code === 'number' && reason ? new StatusError(code, reason, messageOf(error)) : error;
    }) as never;
}
