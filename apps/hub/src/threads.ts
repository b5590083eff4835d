import { readdirSync } from 'node:fs';
import { getPriority, setPriority } from 'node:os';

/** Six steps down, four threads together weigh as much with the scheduler as one did. */
const STEPS = 6;
const LOWEST = 19;

/** Only Linux gives each thread a priority of its own. */
function lowerPriority(threads: () => number[]): void {
  if (process.platform !== 'linux') return;
  try {
    const priority = Math.min(LOWEST, getPriority(process.pid) + STEPS);
    for (const thread of threads()) setPriority(thread, priority);
  } catch {
    // A sandbox may hide the threads or forbid this, which costs only some latency.
  }
}

/**
 * V8 collects garbage on four threads however few cores there are, and the one that serves requests then waits for a
 * core for 100 ms at a time.
 */
export function favourMainThread(): void {
  lowerPriority(() =>
    readdirSync('/proc/self/task')
      .map(Number)
      .filter((thread) => thread !== process.pid),
  );
}

/** For a thread that starts later. To Linux, 0 is the thread that calls. */
export function yieldToMainThread(): void {
  lowerPriority(() => [0]);
}
