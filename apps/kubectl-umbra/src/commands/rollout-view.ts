import type { WaveStatus } from '@umbra/api';
import { formatAge } from '@umbra/kube';
import { describeProgress, WAVE_TIMES, type ClusterRow, type RolloutView } from '@umbra/overview';
import { paint, printable, shortened, table } from '../terminal/text.js';

const MAX_CLUSTERS = 30;
const MAX_CAUSES = 3;
const MAX_CAUSE_LENGTH = 300;

/** What the first few clusters that are not healthy have to say. */
export function causesIn({ clusters }: RolloutView): string[] {
  const unwell = clusters.filter(({ health, cause }) => cause && health !== 'Pending');
  return unwell.slice(0, MAX_CAUSES).map(({ name, cause }) => `${name}: ${cause}`);
}

export function describeRollout(
  { name, revision, outcome, message, waves, clusters }: RolloutView,
  now: number,
): string[] {
  const colour = ({ Done: 'green', Waiting: 'yellow', Failed: 'red' } as const)[outcome];
  const newest = revision === undefined ? '' : `, Revision ${revision}`;
  const heading = `${paint('bold', printable(name))}${newest}: ${paint(colour, outcome)}`;
  const notes = waves.flatMap((wave) => notesOn(wave, now));
  const isSaid = notes.some((note) => note.startsWith(message));
  const sections = [
    [heading],
    waves.length > 0 ? table([['WAVE', 'REVISION', 'STATE', 'HEALTHY'], ...waves.map(waveCells)]) : [],
    describeClusters(clusters, waves.length > 0),
    [...(isSaid ? [] : [message]), ...notes].map(printable),
  ];
  return sections.filter((lines) => lines.length > 0).flatMap((lines, at) => (at > 0 ? ['', ...lines] : lines));
}

function waveCells({ name, revision, state, healthy, clusters }: WaveStatus): string[] {
  return [name, `${revision ?? '-'}`, state, state === 'Undone' ? '-' : `${healthy}/${clusters}`];
}

function notesOn({ name, state, message, until, next, failed, skipped }: WaveStatus, now: number): string[] {
  const left = (what: string | undefined, time: string | undefined): string =>
    what && time ? ` ${what} in ${formatAge(Math.max(0, Date.parse(time) - now))}.` : '';
  const notes = [
    !['Idle', 'Passed', 'Undone'].includes(state) && message + left(WAVE_TIMES[state], until),
    state !== 'Halted' && failed && `Failed, within maxFailures: ${failed.join(', ')}.`,
    skipped && `Skipped, and to catch up later: ${skipped.join(', ')}.`,
    next && next.message + left(WAVE_TIMES.WaitingForWindow, next.until),
  ];
  return notes.flatMap((note) => (note ? `Wave ${name}: ${note}` : []));
}

/** Of a large fleet, it shows those that are not healthy first. */
function describeClusters(clusters: ClusterRow[], hasWaves: boolean): string[] {
  if (clusters.length === 0) return [];
  const urgent = clusters.toSorted((a, b) => Number(a.health === 'Healthy') - Number(b.health === 'Healthy'));
  const shown = new Set(urgent.slice(0, MAX_CLUSTERS));
  const rows = clusters
    .filter((row) => shown.has(row))
    .map((row) => [
      row.name,
      ...(hasWaves ? [row.wave ?? '-'] : []),
      row.revision === undefined ? '-' : describeProgress(row),
      row.health,
      shortened(row.cause ?? '', MAX_CAUSE_LENGTH),
    ]);
  const lines = table([['CLUSTER', ...(hasWaves ? ['WAVE'] : []), 'REVISION', 'HEALTH', 'CAUSE'], ...rows]);
  return shown.size < clusters.length ? [...lines, `and ${clusters.length - shown.size} more`] : lines;
}
