import { toYaml } from '@umbra/kube';
import { Option } from 'commander';
import { printableLines } from './text.js';

export interface OutputOptions {
  output?: string;
}

export function outputOption(...more: string[]): Option {
  return new Option('-o, --output <format>', 'print in this format').choices(['json', 'yaml', ...more]);
}

export function print(lines: string[], stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(lines.map((line) => `${line}\n`).join(''));
}

/** Prints `data` in the format that was asked for, or else the lines for people, which must be printable already. */
export function show({ output }: OutputOptions, data: unknown, forPeople: () => string[]): void {
  if (output === 'json') print([printableLines(JSON.stringify(data, undefined, 2))]);
  else if (output === 'yaml') process.stdout.write(printableLines(toYaml(data)));
  else print(forPeople());
}
