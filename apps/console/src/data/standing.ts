import type { Cluster, Subscription, WaveStatus } from '@umbra/api';
import type { Delivery } from '@umbra/client/portable';
import { clusterRow, conditionOf } from '@umbra/overview';

/** From the worst. Each has a shape as well as a colour. */
export const TONES = ['failing', 'offline', 'busy', 'waiting', 'healthy', 'idle'] as const;
export type Tone = (typeof TONES)[number];

export const TONE_NAMES: Record<Tone, string> = {
  failing: 'Failing',
  offline: 'Offline',
  busy: 'Updating',
  waiting: 'Waiting',
  healthy: 'Healthy',
  idle: 'Idle',
};

/** How something stands: in a word or two, and with the cause if it is not well. */
export type Standing = { tone: Tone; label: string; cause?: string };

export const worse = (a: Tone, b: Tone): Tone => (TONES.indexOf(a) <= TONES.indexOf(b) ? a : b);

/** Reasons also come from clusters, so this goes by their words. The first that matches counts. */
const REASONS: [RegExp, Tone][] = [
  [/^(Ready|Healthy|Bound|Running|Succeeded|Active|Available|Passed|Present)$/, 'healthy'],
  [
    /^(NoSubscription|NotSelected|Tainted|NotChosen|NotWanted|FailedOver|HubOnly|ForCheck|ForChart|Implied|Idle|Cordoned)$/,
    'idle',
  ],
  [/^(ClusterNotReady|AgentOffline|APIServerUnreachable)$/, 'offline'],
  [/^(Waiting|Awaiting|Paused|Frozen|RolledBack|OverrideWaits)/, 'waiting'],
  [
    /Failed|Failure|Err|BackOff|Crash|Forbidden|Conflict|Invalid|Unschedulable|Exceeded|NotFound|Halted|Undone/,
    'failing',
  ],
  [/Unhealthy|Lost|Cycle|NothingToSend|NoClusters|NotAccepted|OOM/, 'failing'],
];

/** `WaitingForWave` as `Waiting for wave`. */
export const inWords = (reason: string): string =>
  reason.replace(/(?<=[a-z])[A-Z](?=[a-z])|(?<=[A-Z]{2})[A-Z](?=[a-z])/g, (letter) => ` ${letter.toLowerCase()}`);

export function standingOf(reason: string, cause?: string): Standing {
  return { tone: REASONS.find(([pattern]) => pattern.test(reason))?.[1] ?? 'busy', label: inWords(reason), cause };
}

export function clusterStanding(cluster: Cluster): Standing {
  const { status, reason = 'Joining', message } = conditionOf(cluster, 'Ready') ?? {};
  if (status === 'True') return { tone: 'healthy', label: 'Ready' };
  return reason === 'AgentOffline'
    ? { tone: 'offline', label: 'Offline', cause: message }
    : standingOf(reason, message);
}

/** What else is special about a cluster. */
export function marksOf({ spec, status }: Cluster): string[] {
  const service = spec.drain ? 'Drain' : spec.unschedulable && 'Cordoned';
  return [service, (spec.frozen || status?.frozen) && 'Frozen'].flatMap((mark) => mark || []);
}

export function deliveryStanding(delivery: Delivery, waves: WaveStatus[] = []): Standing {
  const { health, cause } = clusterRow(delivery, waves);
  const standing = standingOf(health, cause);
  return conditionOf(delivery, 'Stalled') && standing.tone === 'busy' ? { ...standing, tone: 'failing' } : standing;
}

export function subscriptionStanding(subscription: Subscription): Standing {
  const { status, reason = 'Pending', message } = conditionOf(subscription, 'Ready') ?? {};
  if (subscription.metadata.deletionTimestamp) return { tone: 'busy', label: 'Being deleted', cause: message };
  if (status === 'True') return subscription.spec.paused ? standingOf('Paused') : { tone: 'healthy', label: 'Ready' };
  const standing = standingOf(reason, message);
  return conditionOf(subscription, 'Stalled') ? { ...standing, tone: 'failing' } : standing;
}

export type Tally = Partial<Record<Tone, number>>;

export function tallyOf(tones: Iterable<Tone>): Tally {
  const tally: Tally = {};
  for (const tone of tones) tally[tone] = (tally[tone] ?? 0) + 1;
  return tally;
}

export const describeTally = (tally: Tally): string =>
  TONES.flatMap((tone) =>
    tally[tone] ? `${tally[tone].toLocaleString('en')} ${TONE_NAMES[tone].toLowerCase()}` : [],
  ).join(', ');
