/** Clusters that are lost within this time of each other are taken to share a cause. */
const SAME_OUTAGE_MS = 10 * 60_000;
const MASS_OUTAGE_SHARE = 0.3;

export type Outages = {
  /** Since when each unreachable cluster of the whole fleet has been, by UID. */
  since: ReadonlyMap<string, number>;
  fleetSize: number;
};

export type FailoverDecision = { failed: string[]; paused: string[]; nextAt?: number };

/**
 * Which of some clusters have been unreachable for long enough. One that was lost together with others, at least two
 * and over 30% of the fleet in all, is `paused` instead: the fault is then more likely the hub's than theirs.
 */
export function decideFailover(
  clusters: Iterable<string>,
  outages: Outages,
  { afterMs, now }: { afterMs: number; now: number },
): FailoverDecision {
  const decision: FailoverDecision = { failed: [], paused: [] };
  const losses = [...outages.since.values()];
  for (const cluster of clusters) {
    const since = outages.since.get(cluster);
    if (since === undefined) continue;
    const together = losses.filter((other) => Math.abs(other - since) <= SAME_OUTAGE_MS).length;
    if (now < since + afterMs) decision.nextAt = Math.min(decision.nextAt ?? Infinity, since + afterMs);
    else if (together >= 2 && together > outages.fleetSize * MASS_OUTAGE_SHARE) decision.paused.push(cluster);
    else decision.failed.push(cluster);
  }
  return decision;
}
