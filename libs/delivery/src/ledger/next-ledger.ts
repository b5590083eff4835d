import { ANNOTATION, digestOf } from '@umbra/api';
import { needsApproval, orderWaves, type Member } from '@umbra/placement';
import { rolloutDigest } from '../index/rollout-digest.js';
import { Standing } from '../status/object-status.js';
import type { Model } from '../index/indexer.js';
import type { Sender } from '../index/source.js';
import type { Ledger, Rollout, Seat } from '../schema.js';
import type { Placement } from './place.js';

/** Clusters that leave within this time of each other count as one removal, as when they are relabelled one by one. */
const DEPARTURE_WINDOW_MS = 60_000;

type Step = { model: Model; sender: Sender; placement: Placement; previous: Ledger | undefined; now: number };

function isReadyIn({ model, sender }: Step, clusters: readonly Member[]): boolean {
  const keys = [...(model.selections.get(sender.id)?.wanted.keys() ?? [])];
  return clusters.every(
    (cluster) =>
      model.clusters.get(cluster.uid)?.downSince === undefined &&
      keys.every((key) => !new Standing(model, key, cluster).problemFor(sender.id)),
  );
}

function hasLeft({ model, sender }: Step, cluster: Member): boolean {
  const abandoned = sender.subscription.metadata.annotations?.[ANNOTATION.abandon]?.split(',').includes(cluster.name);
  return (
    abandoned ||
    [...model.ledgers.entries(sender.id).keys()].every((key) =>
      new Standing(model, key, cluster).isReleasedBy(sender.id),
    )
  );
}

/** Lets the dropped clusters go, unless so many go at once that someone must approve. */
function gate({ sender, previous, placement, now }: Step, dropped: string[]): Pick<Ledger, 'approval' | 'departures'> {
  if (dropped.length === 0 || sender.deleting) return { departures: previous?.departures };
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
  if (sender.subscription.metadata.annotations?.[ANNOTATION.approveRemoval] === approval) return {};
  // Time alone never lets a waiting removal through.
  const unchanged =
    waiting.length === dropped.length && previous?.approval === approval && previous.basis === sender.changedAt;
  if (unchanged || needsApproval(sender.subscription.spec, dropped.length + recent.length, total))
    return { approval, departures: previous?.departures };
  return { departures: { clusters: [...recent, ...dropped], at: now } };
}

function nextSeats(step: Step): Pick<Ledger, 'seats' | 'approval' | 'departures'> {
  const { model, placement, previous, now } = step;
  const seats: Record<string, Seat> = {};
  for (const { uid } of placement.chosen) {
    const seat = previous?.seats[uid];
    seats[uid] = seat && seat.state !== 'leaving' ? { since: seat.since } : { since: now };
  }
  const dropped: string[] = [];
  const leave = (uid: string, since: number): Seat => ({
    since,
    state: 'leaving',
    displaced: placement.eligible.has(uid) || undefined,
  });
  let replaced: boolean | undefined;
  for (const [uid, seat] of Object.entries(previous?.seats ?? {})) {
    const cluster = model.clusters.get(uid);
    if (seats[uid] || !cluster) continue;
    if (seat.state === 'leaving') {
      if (!hasLeft(step, cluster)) seats[uid] = leave(uid, seat.since);
    } else if (placement.failedOver.includes(uid)) {
      const ready =
        seat.state === 'retiring' && (replaced ??= placement.chosen.length > 0 && isReadyIn(step, placement.chosen));
      seats[uid] = ready ? leave(uid, now) : { since: seat.since, state: 'retiring' };
    } else {
      dropped.push(uid);
    }
  }
  const { approval, departures } = gate(step, dropped);
  for (const uid of dropped) {
    const seat = previous?.seats[uid];
    seats[uid] = approval
      ? { since: seat?.state === 'awaiting' ? seat.since : now, state: 'awaiting' }
      : leave(uid, now);
  }
  return { seats, approval, departures };
}

function nextRollout(step: Step): { rollout?: Rollout; nextAt?: number } {
  const { model, sender, placement, previous, now } = step;
  const spec = sender.subscription.spec.rollout;
  if (!spec || sender.deleting) return {};
  const digest = rolloutDigest(model, sender);
  const waves = orderWaves(spec.waves, placement.chosen);
  const upTo = (wave: number): Rollout => {
    const released = waves.slice(0, wave).flatMap((clusters) => clusters.map(({ uid }) => uid));
    const done = waves.length > 0 && wave >= waves.length;
    return {
      digest,
      released: done ? [] : released,
      wave: Math.min(wave, waves.length) || 1,
      waves: waves.length,
      done,
    };
  };
  const current = previous?.rollout;
  if (current?.digest !== digest) return { rollout: upTo(1) };
  if (current.done) return { rollout: current };
  const rollout = upTo(current.wave);
  if (rollout.done || !isReadyIn(step, waves.slice(0, current.wave).flat())) return { rollout };
  const healthySince = current.healthySince ?? now;
  const nextAt = healthySince + (spec.soakSeconds ?? 0) * 1000;
  return now >= nextAt ? { rollout: upTo(current.wave + 1) } : { rollout: { ...rollout, healthySince }, nextAt };
}

/** The ledger that follows from a placement, and when time alone will change it. */
export function nextLedger(
  model: Model,
  sender: Sender,
  placement: Placement,
  now: number,
): { ledger: Ledger; nextAt?: number } {
  const step = { model, sender, placement, previous: model.ledgers.get(sender.id), now };
  const { rollout, nextAt } = nextRollout(step);
  const failedOver = placement.failedOver.length > 0 ? placement.failedOver : undefined;
  return {
    ledger: { basis: sender.changedAt, ...nextSeats(step), shortfall: placement.shortfall, failedOver, rollout },
    nextAt,
  };
}
