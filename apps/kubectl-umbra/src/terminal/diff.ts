import { toYaml } from '@umbra/kube';
import { structuredPatch } from 'diff';
import { paint, printable, type Colour } from './text.js';

const COLOURS: Record<string, Colour> = { '+': 'green', '-': 'red' };

/** A unified diff of two objects as YAML, ready to print. An absent one is empty. */
export function diffLines(before: object | undefined, after: object | undefined): string[] {
  const { hunks } = structuredPatch('', '', before ? toYaml(before) : '', after ? toYaml(after) : '');
  const lines = hunks.flatMap((hunk, index) => [...(index > 0 ? [' ...'] : []), ...hunk.lines]);
  return lines.map((line) => paint(COLOURS[line.charAt(0)] ?? 'dim', printable(line)));
}
