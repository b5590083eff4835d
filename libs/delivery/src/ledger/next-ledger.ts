import { ANNOTATION, digestOf } from '@umbra/api';
import { hasChoice, needsApproval, type ClusterInfo } from '@umbra/placement';
import type { Source } from '../index/source.js';
import type { ClusterBinding, Ledger } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus } from '../status/object-status.js';
import { nextPins, type Outlook } from './next-pins.js';
import type { Placement } from './place.js';
import { isReadyIn, type Step } from './step.js';

/** Clusters that leave within this time of each other count as one removal, as when they are relabelled one by one. */
const DEPARTURE_WINDOW_MS = 60_000;

function hasLeft(step: Step, cluster: ClusterInfo): boolean {
  const { index, source } = step;
  const abandoned = source.subscription.metadata.annotations?.[ANNOTATION.abandon]?.split(',').includes(cluster.name);
  return (
    abandoned ||
    [...index.ledgers.entries(source.id).keys()].every((key) =>
      new ObjectStatus(step, key, cluster).isReleasedBy(source.id),
    )
  );
}

/** Lets the dropped clusters go, unless so many go at once that someone must approve. */
function checkApproval(
  { source, previous, placement, now }: Step,
  dropped: string[],
): Pick<Ledger, 'approval' | 'departures'> {
  if (dropped.length === 0 || source.deleting) return { departures: previous?.departures };
  const seats = previous?.seats ?? {};
  const { clusters: left = [], at = 0 } = previous?.departures ?? {};
  const counted = new Set([...placement.chosen.map(({ uid }) => uid), ...dropped]);
  // One that has come back since, or is leaving again, has not been lost twice.
  const recent = now - at < DEPARTURE_WINDOW_MS ? left.filter((uid) => !counted.has(uid)) : [];
  const total = Object.values(seats).filter(({ state }) => state !== 'leaving').length + recent.length;
  const waiting = dropped.filter((uid) => seats[uid]?.state === 'awaiting');
  const approval = digestOf(
    JSON.stringify(dropped.toSorted().map((uid) => [uid, waiting.includes(uid) ? seats[uid]?.since : now])),
  );
  if (source.subscription.metadata.annotations?.[ANNOTATION.approveRemoval] === approval) return {};
  // Time alone never lets a waiting removal through.
  const unchanged =
    waiting.length === dropped.length && previous?.approval === approval && previous.basis === source.changedAt;
  if (unchanged || needsApproval(source.subscription.spec, dropped.length + recent.length, total))
    return { approval, departures: previous?.departures };
  return { departures: { clusters: [...recent, ...dropped], at: now } };
}

/** Whether a cluster that is drained keeps a source's objects until the chosen clusters are ready without it. */
export function handsOver(source: Source, { chosen }: Placement, { drain }: ClusterInfo): boolean {
  return drain !== undefined && !drain.force && chosen.length > 0 && hasChoice(source.subscription.spec);
}

function nextBindings(step: Step): Pick<Ledger, 'seats' | 'approval' | 'departures'> {
  const { index, placement, previous, now } = step;
  const seats: Record<string, ClusterBinding> = {};
  for (const { uid } of placement.chosen) {
    const binding = previous?.seats[uid];
    seats[uid] = binding && binding.state !== 'leaving' ? { since: binding.since } : { since: now };
  }
  const dropped: string[] = [];
  const leave = (uid: string, since: number): ClusterBinding => ({
    since,
    state: 'leaving',
    displaced: placement.eligible.has(uid) || undefined,
  });
  let replaced: boolean | undefined;
  // The replacements are judged only once a ledger has told them what to run.
  const isReplaced = ({ state }: ClusterBinding): boolean =>
    state === 'retiring' && (replaced ??= placement.chosen.length > 0 && isReadyIn(step, placement.chosen));
  for (const [uid, binding] of Object.entries(previous?.seats ?? {})) {
    const cluster = index.clusters.get(uid);
    if (seats[uid] || !cluster) continue;
    if (binding.state === 'leaving') {
      if (!hasLeft(step, cluster)) seats[uid] = leave(uid, binding.since);
    } else if (placement.failedOver.includes(uid)) {
      seats[uid] = isReplaced(binding) ? leave(uid, now) : { since: binding.since, state: 'retiring' };
    } else if (binding.state !== 'awaiting' && handsOver(step.source, placement, cluster) && !isReplaced(binding)) {
      seats[uid] = { since: binding.since, state: 'retiring' };
    } else {
      dropped.push(uid);
    }
  }
  const { approval, departures } = checkApproval(step, dropped);
  for (const uid of dropped) {
    const binding = previous?.seats[uid];
    seats[uid] = approval
      ? { since: binding?.state === 'awaiting' ? binding.since : now, state: 'awaiting' }
      : leave(uid, now);
  }
  return { seats, approval, departures };
}

/** The ledger that follows from a placement, and when time alone will change it. */
export function nextLedger(state: DeliveryState, source: Source, placement: Placement): { ledger: Ledger } & Outlook {
  const step = { ...state, source, placement, previous: state.index.ledgers.get(source.id) };
  const { seats, ...bindings } = nextBindings(step);
  const { pinned, runs, nextAt, awaitsReports } = nextPins(step, seats);
  const failedOver = placement.failedOver.length > 0 ? placement.failedOver : undefined;
  return {
    ledger: { basis: source.changedAt, ...bindings, ...pinned, shortfall: placement.shortfall, failedOver },
    runs,
    nextAt,
    awaitsReports,
  };
}
