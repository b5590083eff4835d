import { readdirSync } from 'node:fs';
import { getPriority, setPriority } from 'node:os';

/** Six steps down, four threads together weigh as much with the scheduler as one did. */
const STEPS = 6;
const LOWEST = 19;

/**
 * V8 collects garbage on four threads however few cores there are, and the one that serves requests then waits for a
 * core for 100 ms at a time. Only Linux gives each thread a priority of its own.
 */
export function favourMainThread(): void {
  if (process.platform !== 'linux') return;
  try {
    const priority = Math.min(LOWEST, getPriority() + STEPS);
    for (const thread of readdirSync('/proc/self/task').map(Number))
      if (thread !== process.pid) setPriority(thread, priority);
  } catch {
    // A sandbox may hide the threads or forbid this, which costs only some latency.
  }
}
