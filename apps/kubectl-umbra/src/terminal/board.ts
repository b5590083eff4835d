import { printable } from './text.js';

const FRAME_MS = 125;
const BAR_WIDTH = 24;
const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/** One changing line for each task under way, on a terminal's standard error. Elsewhere it shows only what is said. */
export class Board {
  readonly #lines = new Map<string, string>();
  #timer: NodeJS.Timeout | undefined;
  #drawn = 0;

  set(task: string, text: string): void {
    if (!process.stderr.isTTY || process.env.TERM === 'dumb') return;
    this.#lines.set(task, text);
    this.#timer ??= setInterval(() => this.#draw(), FRAME_MS).unref();
  }

  remove(task: string): void {
    if (!this.#lines.delete(task)) return;
    this.#draw();
    if (this.#lines.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Prints a line that stays. */
  say(line: string): void {
    this.#draw(`${printable(line)}\n`);
  }

  #draw(above = ''): void {
    const lines = [...this.#lines].map(([task, text]) => `${printable(`${task}  ${text}`)}\n`).join('');
    const erase = this.#drawn > 0 ? `\r\x1b[${this.#drawn}A\x1b[J` : '';
    // Wrapping is off meanwhile, so that each line takes one row however narrow the terminal is.
    process.stderr.write(erase + above + (lines && `\x1b[?7l${lines}\x1b[?7h`));
    this.#drawn = this.#lines.size;
  }
}

export function sizeOf(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`;
}

export function progressBar(bytes: number, totalBytes: number | undefined, elapsedMs: number): string {
  const rate = `${sizeOf((bytes * 1000) / Math.max(elapsedMs, 100))}/s`;
  if (!totalBytes) return `${sizeOf(bytes)}  ${rate}`;
  const share = Math.min(1, bytes / totalBytes);
  const bar = '='.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH);
  const amount = `${Math.floor(share * 100)}%  ${sizeOf(bytes)} of ${sizeOf(totalBytes)}`;
  return `[${bar}] ${amount}  ${share === 1 ? 'verifying' : rate}`;
}
