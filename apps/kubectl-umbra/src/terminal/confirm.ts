import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { printable } from './text.js';

/** Asks on the terminal. Anything but a yes is a no, and so is the end of the input. */
export async function confirm(question: string): Promise<boolean> {
  const prompt = `${printable(question)} [y/N] `;
  const lines = createInterface({ input: process.stdin, output: process.stderr, prompt });
  lines.prompt();
  const [answer = ''] = (await Promise.race([once(lines, 'line'), once(lines, 'close')])) as string[];
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}
