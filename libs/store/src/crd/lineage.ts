/**
 * Who wrote a log, which tells whether it includes an old commit after the segments in between have been swept away.
 * A writer only ever commits on top of its own last commit, so a log that has one of its commits has all the earlier.
 */
export interface Lineage {
  /** The latest sequence of each writer, the most recent first. */
  writers: [writer: string, sequence: number][];
  /** A writer whose last commit was at or before this sequence may be missing. */
  forgotten: number;
}

/** One commit. Those of the first release have no lineage. */
export type Point = { sequence: number; lineage?: Lineage };

const MAX_WRITERS = 32;

/** The lineage of the commit that `writer` makes after `head`. */
export function nextLineage({ sequence, lineage }: Point, writer: string): Lineage {
  const { writers, forgotten } = lineage ?? { writers: [], forgotten: sequence };
  const others = writers.filter(([other]) => other !== writer);
  return {
    writers: [[writer, sequence + 1], ...others.slice(0, MAX_WRITERS - 1)],
    forgotten: others[MAX_WRITERS - 1]?.[1] ?? forgotten,
  };
}

/** Whether the log that ends in `head` is sure not to include the commit `known`. */
export function excludes(head: Point, known: Point): boolean {
  const [writer] = known.lineage?.writers[0] ?? [];
  if (!head.lineage || writer === undefined) return false;
  const latest = head.lineage.writers.find(([other]) => other === writer)?.[1];
  return (latest ?? head.lineage.forgotten) < known.sequence;
}
