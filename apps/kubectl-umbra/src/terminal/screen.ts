import { print, show, type OutputOptions } from './output.js';
import { printable } from './text.js';

export const REDRAW_MS = 250;
const CLEAR_SCREEN = '\x1b[H\x1b[J';

/** The output of `--watch`. A terminal is redrawn, and anything else gets one copy for each change. */
export class Screen {
  readonly #options: OutputOptions;
  #shown = '';

  constructor(options: OutputOptions) {
    this.#options = options;
  }

  update(data: unknown, forPeople: () => string[], trouble: string | undefined): void {
    const { output } = this.#options;
    const isRedrawn = !output && process.stdout.isTTY;
    // On a terminal the lines decide, so that a time left counts down.
    const state = JSON.stringify([isRedrawn ? forPeople() : data, trouble]);
    if (state === this.#shown) return;
    if (isRedrawn) process.stdout.write(CLEAR_SCREEN);
    else if (this.#shown && output !== 'json') print(['---']);
    show(this.#options, data, forPeople);
    if (trouble) process.stderr.write(`Warning: this may be out of date: ${printable(trouble)}\n`);
    this.#shown = state;
  }
}
