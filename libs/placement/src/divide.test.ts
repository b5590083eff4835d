import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { divideByCapacity, divideReplicas, replicasThatFit } from './divide.js';

const seeded = { seed: 5, numRuns: 500 };
const byCluster = (values) => new Map(values.map((value, index) => [`c${index}`, value]));
const amounts = (max) => fc.array(fc.nat(max), { minLength: 1, maxLength: 12 }).map(byCluster);
const sum = (shares) => [...shares.values()].reduce((total, share) => total + share, 0);
const stopped = (before, after) =>
  sum(new Map([...before].map(([cluster, share]) => [cluster, Math.max(0, share - (after.get(cluster) ?? 0))])));

describe('divideReplicas', () => {
  it.each([
    [6, [1, 2], [2, 4]],
    [1, [1, 1, 1], [1, 0, 0]],
    [5, [0, 3], [0, 5]],
    [3, [0, 0], [2, 1]],
    [2 ** 31 - 1, [2 ** 31 - 1, 1], [2 ** 31 - 2, 1]],
  ])('splits %d at %j into %j', (total, weights, shares) => {
    expect([...divideReplicas(total, byCluster(weights)).values()]).toEqual(shares);
  });

  it('sums to the total, and gives each its quota rounded up or down', () => {
    fc.assert(
      fc.property(fc.nat(1000), amounts(50), amounts(100), (total, weights, previous) => {
        fc.pre(sum(weights) > 0);
        const shares = divideReplicas(total, weights, previous);
        expect(sum(shares)).toBe(total);
        for (const [cluster, weight] of weights)
          expect(Math.abs(shares.get(cluster) - (total * weight) / sum(weights))).toBeLessThan(1);
      }),
      seeded,
    );
  });

  it('moves nothing when it is run again', () => {
    fc.assert(
      fc.property(fc.nat(1000), amounts(50), amounts(100), (total, weights, previous) => {
        const shares = divideReplicas(total, weights, previous);
        expect(divideReplicas(total, weights, shares)).toEqual(shares);
      }),
      seeded,
    );
  });

  it('stops no more replicas than any other fair division would', () => {
    const few = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 6 }).map(byCluster);
    fc.assert(
      fc.property(fc.nat(40), few, amounts(15), (total, weights, previous) => {
        const quotas = [...weights.values()].map((weight) => (total * weight) / sum(weights));
        const roundings = Array.from({ length: 2 ** quotas.length }, (_, bits) =>
          byCluster(quotas.map((quota, at) => ((bits >> at) & 1 ? Math.ceil(quota) : Math.floor(quota)))),
        );
        const best = Math.min(
          ...roundings.filter((shares) => sum(shares) === total).map((shares) => stopped(previous, shares)),
        );
        expect(stopped(previous, divideReplicas(total, weights, previous))).toBe(best);
      }),
      seeded,
    );
  });
});

describe('divideByCapacity', () => {
  const division = fc.record({
    total: fc.nat(200),
    capacities: amounts(40),
    previous: amounts(30),
    strategy: fc.constantFrom('Spread', 'Binpack'),
    minClusters: fc.nat(5),
  });

  it('sums to the total, counts what has no room, and overfills nothing while there is room', () => {
    fc.assert(
      fc.property(division, (input) => {
        const { shares, unplaced } = divideByCapacity(input);
        expect([sum(shares), unplaced]).toEqual([input.total, Math.max(0, input.total - sum(input.capacities))]);
        expect(stopped(shares, input.capacities)).toBe(unplaced);
        expect(Math.min(...shares.values())).toBeGreaterThanOrEqual(0);
      }),
      seeded,
    );
  });

  it('only adds when scaled up, only takes away when scaled down, and otherwise moves nothing', () => {
    fc.assert(
      fc.property(division, fc.nat(200), (input, total) => {
        const free = { ...input, minClusters: 0 };
        const before = divideByCapacity(free).shares;
        expect(stopped(before, divideByCapacity({ ...free, total, previous: before }).shares)).toBe(
          Math.max(0, input.total - total),
        );
      }),
      seeded,
    );
  });

  it('uses minClusters clusters wherever replicas and room allow', () => {
    fc.assert(
      fc.property(division, (input) => {
        const count = (shares) => [...shares.values()].filter(Boolean).length;
        expect(count(divideByCapacity(input).shares)).toBeGreaterThanOrEqual(
          Math.min(input.minClusters, input.total, count(input.capacities)),
        );
      }),
      seeded,
    );
  });

  it('counts what fits node by node', () => {
    const node = { cpu: 0.3, memory: 100, pods: 10 };
    expect(
      [
        { cpu: 0.1, memory: 0 },
        { cpu: 0.2, memory: 0 },
        { cpu: 0, memory: 0 },
      ].map((replica) => replicasThatFit([node, node], { ...replica, pods: 1 })),
    ).toEqual([6, 2, 20]);
  });
});
