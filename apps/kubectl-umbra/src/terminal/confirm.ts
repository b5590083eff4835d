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

/** Asks unless `--yes` was given. A script that gives neither an answer nor that gets an error, not a silent no. */
export async function agreed({ yes }: { yes?: boolean }, question: string): Promise<boolean> {
  if (!yes && !process.stdin.isTTY) throw new Error('there is no terminal to ask on: add --yes to go ahead');
  return yes === true || confirm(question);
}
