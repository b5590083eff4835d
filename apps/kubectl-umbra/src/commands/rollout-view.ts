import { describeKey, type Subscription, type WaveStatus } from '@umbra/api';
import type { Delivery } from '@umbra/client';
import { formatAge } from '@umbra/kube';
import { conditionOf } from '../hub.js';
import { paint, printable, shortened, table } from '../terminal/text.js';
import { describeProgress, type RevisionProgress } from './revision-progress.js';
import { verdictOf, type Verdict } from './rollout-verdict.js';

interface ClusterRow extends RevisionProgress {
  name: string;
  wave?: string;
  /** `Healthy`, or the reason why it is not. */
  health: string;
  cause?: string;
}

export interface RolloutView extends Verdict {
  name: string;
  /** The newest Revision. */
  revision?: number;
  waves: WaveStatus[];
  clusters: ClusterRow[];
}

const MAX_CLUSTERS = 30;
const MAX_CAUSES = 3;
const MAX_CAUSE_LENGTH = 300;
/** The cluster is as it should be until its wave goes on, and the wave says when that is. */
const IN_LINE = ['WaitingForWave', 'RolledBack'];

/** What happens at a wave's `until`. */
const TIMES: Partial<Record<WaveStatus['state'], string>> = {
  Soaking: 'The soak ends',
  WaitingForWindow: 'It opens',
  Updating: 'It fails',
  Checking: 'It fails',
};

export function rolloutOf(subscription: Subscription, deliveries: Delivery[]): RolloutView {
  const { metadata, status: { revision, waves = [] } = {} } = subscription;
  const position = ({ wave }: ClusterRow): number => waves.findIndex(({ name }) => name === wave);
  const clusters = deliveries
    .map((delivery) => clusterRow(delivery, waves))
    .sort((a, b) => position(a) - position(b) || a.name.localeCompare(b.name));
  return { name: `${metadata.namespace}/${metadata.name}`, revision, ...verdictOf(subscription), waves, clusters };
}

function clusterRow(delivery: Delivery, waves: WaveStatus[]): ClusterRow {
  const { cluster: name } = delivery.spec;
  const { wave, revision, currentRevision, problems: [problem] = [] } = delivery.status ?? {};
  const { reason = 'Pending', message } = conditionOf(delivery, 'Ready') ?? {};
  const isWell = reason === 'Healthy' || (IN_LINE.includes(reason) && revision === currentRevision);
  const row = { name, wave, revision, currentRevision };
  // A failed check shows only in the wave.
  const hasFailed = waves.some(({ failed }) => failed?.includes(name));
  if (isWell) return { ...row, health: hasFailed ? 'Failed' : revision === undefined ? 'Waiting' : 'Healthy' };
  const cause =
    problem?.reason === reason ? [describeKey(problem.object), problem.message].filter(Boolean).join(': ') : message;
  return { ...row, health: reason, cause };
}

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
    !['Idle', 'Passed', 'Undone'].includes(state) && message + left(TIMES[state], until),
    state !== 'Halted' && failed && `Failed, within maxFailures: ${failed.join(', ')}.`,
    skipped && `Skipped, and to catch up later: ${skipped.join(', ')}.`,
    next && next.message + left(TIMES.WaitingForWindow, next.until),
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
