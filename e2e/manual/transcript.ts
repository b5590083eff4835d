import { readFileSync } from 'node:fs';

export interface Step {
  command: string;
  /** What it must print. In a page, `...` stands for any text. */
  output: RegExp;
  /** The page shows it ending with an error. */
  fails: boolean;
}

const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** The commands in the `console` blocks of a page, by the heading that they are under. */
export function transcriptOf(path: string): Map<string, Step[]> {
  const sections = readFileSync(path, 'utf8').split(/^## /m).slice(1);
  return new Map(
    sections.map((section) => {
      const blocks = [...section.matchAll(/^```console\n([^]*?)^```/gm)].map(([, block]) => block).join('');
      return [section.slice(0, section.indexOf('\n')), blocks.split(/^\$ /m).slice(1).map(stepOf)];
    }),
  );
}

function stepOf(text: string): Step {
  const [command = '', ...lines] = text.replaceAll('\\\n', '').trimEnd().split('\n');
  const parts = lines.join('\n').split(/\n?\.\.\.\n?/);
  return {
    command,
    output: new RegExp(parts.map(escaped).join('[^]*')),
    fails: lines.some((line) => line.startsWith('error: ')),
  };
}
