import { printable } from './text.js';

const FRAMES = '|/-\\';
const FRAME_MS = 125;
const QUIET_FRAMES = 4;

/** Shows on a terminal what is being waited for, once that takes more than a moment. */
export async function withProgress<T>(what: string, work: () => Promise<T>): Promise<T> {
  if (!process.stderr.isTTY || process.env.TERM === 'dumb') return work();
  let frame = 0;
  const timer = setInterval(() => {
    // The cursor goes back to the start, so that a warning overwrites the line instead of following it.
    if (++frame > QUIET_FRAMES) process.stderr.write(`${FRAMES[frame % FRAMES.length]} ${printable(what)}\x1b[K\r`);
  }, FRAME_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    if (frame > QUIET_FRAMES) process.stderr.write('\x1b[K');
  }
}
