import { yamlDiff } from '@umbra/overview';
import { paint, printable, type Colour } from './text.js';

const COLOURS: Record<string, Colour> = { '+': 'green', '-': 'red' };

/** A unified diff of two objects as YAML, ready to print. An absent one is empty. */
export function diffLines(before: object | undefined, after: object | undefined): string[] {
  return yamlDiff(before, after).map((line) => paint(COLOURS[line.charAt(0)] ?? 'dim', printable(line)));
}
