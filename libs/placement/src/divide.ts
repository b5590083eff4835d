import type { Room } from '@umbra/api';

/** Replicas by cluster. */
export type Shares = ReadonlyMap<string, number>;

const sumOf = (shares: Shares): number => [...shares.values()].reduce((sum, share) => sum + share, 0);

/**
 * Splits `total` in proportion to the weights, so that each share is its exact quota rounded up or down. Clusters
 * that already run the larger number round up first, then the largest remainders, and ties go by the order of
 * `weights`, so a restart never moves a replica. If all weights are zero, they count as equal.
 */
export function divideReplicas(total: number, weights: Shares, previous: Shares = new Map()): Map<string, number> {
  const whole = BigInt(sumOf(weights));
  if (whole === 0n && weights.size > 0)
    return divideReplicas(total, new Map([...weights.keys()].map((cluster) => [cluster, 1])), previous);
  const quotas = [...weights].map(([cluster, weight]) => {
    const exact = BigInt(total) * BigInt(weight);
    const floor = Number(exact / whole);
    return { cluster, floor, remainder: Number(exact % whole), running: (previous.get(cluster) ?? 0) > floor };
  });
  const shares = new Map(quotas.map(({ cluster, floor }) => [cluster, floor]));
  const roundedUp = quotas
    .filter(({ remainder }) => remainder > 0)
    .sort((a, b) => Number(b.running) - Number(a.running) || b.remainder - a.remainder)
    .slice(0, total - sumOf(shares));
  for (const { cluster, floor } of roundedUp) shares.set(cluster, floor + 1);
  return shares;
}

/** How many replicas of one size fit on some nodes. */
export function replicasThatFit(nodes: readonly Room[], replica: Room): number {
  // The margin is for sums such as 0.1 + 0.2 cores.
  const times = (free: number, needed: number): number => (needed > 0 ? Math.floor(free / needed + 1e-9) : Infinity);
  return nodes.reduce(
    (fit, node) =>
      fit +
      Math.min(times(node.cpu, replica.cpu), times(node.memory, replica.memory), times(node.pods, replica.pods || 1)),
    0,
  );
}

export type CapacityDivision = {
  total: number;
  /** The most replicas that each cluster can run, those that it runs already included. Best cluster first. */
  capacities: Shares;
  previous: Shares;
  strategy: 'Spread' | 'Binpack';
  minClusters?: number;
};

/** Takes `amount` from the clusters in turn, up to each one's limit. */
function fillInTurn(amount: number, limits: Shares): Map<string, number> {
  let left = amount;
  return new Map(
    [...limits].map(([cluster, limit]) => {
      const taken = Math.min(left, limit);
      left -= taken;
      return [cluster, taken];
    }),
  );
}

/** Moves single replicas from the fullest clusters to unused ones, until enough are in use. */
function spreadToMinimum(shares: Map<string, number>, { capacities, minClusters = 0 }: CapacityDivision): void {
  const unused = [...capacities].filter(([cluster, capacity]) => capacity > 0 && shares.get(cluster) === 0);
  const lacking = minClusters - [...shares.values()].filter((share) => share > 0).length;
  for (const [cluster] of unused.slice(0, Math.max(0, lacking))) {
    const [fullest, share] = [...shares].reduce((a, b) => (b[1] > a[1] ? b : a));
    if (share < 2) return;
    shares.set(fullest, share - 1).set(cluster, 1);
  }
}

/**
 * Divides by capacity, leaving every replica that still fits where it is. The shares always sum to the total:
 * `unplaced` of them have no room, and wait in their clusters for nodes to be added.
 */
export function divideByCapacity(division: CapacityDivision): { shares: Map<string, number>; unplaced: number } {
  const { total, capacities, previous, strategy } = division;
  const shares = new Map(
    [...capacities].map(([cluster, capacity]) => [cluster, Math.min(capacity, previous.get(cluster) ?? 0)]),
  );
  const each = (value: (cluster: string, share: number) => number): Shares =>
    new Map([...shares].map(([cluster, share]) => [cluster, value(cluster, share)]));
  const add = (more: Shares, sign = 1): void =>
    more.forEach((amount, cluster) => shares.set(cluster, (shares.get(cluster) ?? 0) + sign * amount));

  const excess = sumOf(shares) - total;
  const room = each((cluster, share) => (capacities.get(cluster) ?? 0) - share);
  const placed = Math.min(Math.max(0, -excess), sumOf(room));
  if (excess > 0) {
    add(
      strategy === 'Spread'
        ? divideReplicas(excess, shares)
        : fillInTurn(excess, new Map([...shares].reverse().sort((a, b) => a[1] - b[1]))),
      -1,
    );
  } else {
    add(strategy === 'Spread' ? divideReplicas(placed, room) : fillInTurn(placed, room));
  }
  if (shares.size > 0) spreadToMinimum(shares, division);

  const unplaced = total - sumOf(shares);
  add(
    fillInTurn(
      unplaced,
      each((cluster, share) => Math.max(0, (previous.get(cluster) ?? 0) - share)),
    ),
  );
  add(divideReplicas(total - sumOf(shares), capacities));
  return { shares, unplaced };
}
