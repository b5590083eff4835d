import { sleep } from '@umbra/runtime';
import type { Presence } from './presence.js';

/** Agents that dial at random never spread quite evenly, and a few more cost a replica nothing. */
const TOLERANCE = { share: 0.1, agents: 10 };
const ROUND = { share: 0.05, least: 5, most: 500 };
/** Longer than a fleet takes to return after a fault, when counts say little. */
const REST_MS = { first: 60_000, most: 3_600_000 };

/** How many agents a replica sends away in one round, given how many each of the others has. */
export function surplusOf(own: number, others: readonly number[]): number {
  const mean = others.reduce((sum, count) => sum + count, own) / (others.length + 1);
  const fewest = Math.min(...others);
  const tolerance = Math.max(TOLERANCE.agents, TOLERANCE.share * mean);
  if (own - mean <= tolerance && mean - fewest <= tolerance) return 0;
  return Math.max(0, Math.floor(Math.min(own - mean, ROUND.most, Math.max(ROUND.least, ROUND.share * own))));
}

/**
 * Spreads agents over the replicas. One that has more than its share closes a few connections at a time, and the load
 * balancer in front chooses again. If they all come back, as they do without one, it tries ever less often.
 */
export async function balanceAgents(presence: Presence, signal: AbortSignal): Promise<void> {
  for (let restMs = REST_MS.first; !signal.aborted;) {
    await sleep(restMs, signal);
    let hasHelped: boolean | undefined;
    while (!signal.aborted && hasHelped !== false) {
      const surplus = surplusOf(
        presence.tunnels.size,
        presence.peers.map(({ agents }) => agents),
      );
      // Closing a tunnel would cut the watches, logs and shells that it carries.
      const chosen = [...presence.tunnels]
        .flatMap(([uid, { streamCount }]) => (streamCount === 0 ? uid : []))
        .slice(0, surplus);
      if (chosen.length === 0) break;
      await presence.sendAway(chosen, signal);
      hasHelped = chosen.some((uid) => !presence.tunnels.has(uid));
    }
    restMs = hasHelped === false ? Math.min(REST_MS.most, 2 * restMs) : REST_MS.first;
  }
}
