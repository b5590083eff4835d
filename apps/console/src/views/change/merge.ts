import { structuredPatch } from 'diff';

/** Lines `from` up to `to` of the base are replaced by `lines`. */
type Edit = { from: number; to: number; lines: string[] };

function editsOf(base: string, changed: string): Edit[] {
  return structuredPatch('', '', base, changed, '', '', { context: 0 }).hunks.map(({ oldStart, oldLines, lines }) => ({
    from: oldStart - 1,
    to: oldStart - 1 + oldLines,
    lines: lines.flatMap((line) => (line.startsWith('+') ? line.slice(1) : [])),
  }));
}

/** Both people's changes to `base`, line by line. Nothing if they changed the same lines, or added lines at the same place. */
export function merged(base: string, theirs: string, mine: string): string | undefined {
  const edits = [theirs, mine].flatMap((text) => editsOf(base, text.endsWith('\n') ? text : `${text}\n`));
  const distinct = [...new Map(edits.map((edit) => [JSON.stringify(edit), edit])).values()];
  const lines = base.split('\n');
  let below = Infinity;
  // From the last, so that each leaves the numbers of those before it as they are.
  for (const edit of distinct.sort((a, b) => b.from - a.from)) {
    if (edit.to > below || edit.from === below) return undefined;
    lines.splice(edit.from, edit.to - edit.from, ...edit.lines);
    below = edit.from;
  }
  return lines.join('\n');
}
