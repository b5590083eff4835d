import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { eligibility } from './choose.js';
import { decideFailover } from './failover.js';
import { needsApproval } from './removal.js';
import { schedule } from './schedule.js';
import { orderWaves } from './waves.js';

const seeded = { seed: 7, numRuns: 300 };
const member = (name, labels = {}, taints = []) => ({ uid: name, name, id: name, namespace: name, labels, taints });
const everywhere = { subscribers: [{ clusterAffinity: {} }], feeds: [] };
const fleets = fc
  .array(fc.constantFrom('a', 'b'), { minLength: 1, maxLength: 20 })
  .map((zones) => zones.map((zone, at) => member(`c${at}`, { zone })));

describe('schedule', () => {
  const specs = fc.record({
    subscribers: fc.constant(
      ['a', 'b'].map((zone, at) => ({
        clusterAffinity: { matchLabels: { zone } },
        weight: at + 1,
        subGroupStrategy: { minClusters: 2 },
      })),
    ),
    schedulingStrategy: fc.constant('Dividing'),
    schedulingBySubGroup: fc.boolean(),
    dividingScheduling: fc.record({
      type: fc.constantFrom('Static', 'Dynamic'),
      dynamicDividing: fc.record({
        strategy: fc.constantFrom('Spread', 'Binpack'),
        maxClusters: fc.integer({ min: 1, max: 9 }),
      }),
    }),
  });
  const workload = (total, previous = new Map()) => ({
    key: 'web',
    total,
    previous,
    capacity: ({ name }) => Number(name.slice(1)) % 7,
  });

  it('gives the chosen clusters the whole total, whatever order they come in, and then stays put', () => {
    fc.assert(
      fc.property(specs, fleets, fc.nat(60), (spec, clusters, total) => {
        const result = schedule(spec, clusters, [workload(total)], new Set());
        const { shares } = result.divisions.get('web');
        const held = ({ chosen, divisions }) => chosen.map(({ uid }) => [uid, divisions.get('web').shares.get(uid)]);
        expect(held(result).reduce((sum, [, share]) => sum + share, 0)).toBe(total);
        expect(held(schedule(spec, clusters.toReversed(), [workload(total)], new Set()))).toEqual(held(result));
        expect(
          held(schedule(spec, clusters, [workload(total, shares)], new Set(result.chosen.map(({ uid }) => uid)))),
        ).toEqual(held(result));
      }),
      seeded,
    );
  });

  it('says when a subgroup or minClusters cannot be met', () => {
    const grouped = {
      ...everywhere,
      schedulingBySubGroup: true,
      subscribers: [{ clusterAffinity: {}, subGroupStrategy: { minClusters: 2 } }],
    };
    const dynamic = {
      ...everywhere,
      schedulingStrategy: 'Dividing',
      dividingScheduling: { type: 'Dynamic', dynamicDividing: { minClusters: 2 } },
    };
    for (const spec of [grouped, dynamic])
      expect(schedule(spec, [member('c5')], [workload(3)], new Set()).shortfall.reason).toBe('TooFewClusters');
  });
});

describe('eligibility', () => {
  const timeAdded = new Date(0).toISOString();
  it.each([
    ['NoSchedule', [], false, false],
    ['NoSchedule', [], true, true],
    ['PreferNoSchedule', [], false, true],
    ['NoExecute', [], true, false],
    ['NoExecute', [{ operator: 'Exists' }], false, true],
    ['NoExecute', [{ key: 'k', value: 'other' }], true, false],
    ['NoExecute', [{ key: 'k', value: 'v', effect: 'NoSchedule' }], true, false],
    ['NoExecute', [{ key: 'k', value: 'v', tolerationSeconds: 11 }], true, true],
    ['NoExecute', [{ key: 'k', value: 'v', tolerationSeconds: 10 }], true, false],
  ])('of a %s cluster, with %j and placed %s, is %s', (effect, clusterTolerations, placed, eligible) => {
    const cluster = member('c', {}, [{ key: 'k', value: 'v', effect, timeAdded }]);
    expect(eligibility({ ...everywhere, clusterTolerations }, cluster, { placed, now: 10_000 }).eligible).toBe(
      eligible,
    );
  });
});

describe('orderWaves', () => {
  const wave = fc.oneof(
    fc.record({ count: fc.integer({ min: 1, max: 5 }) }),
    fc.record({ percent: fc.integer({ min: 1, max: 100 }) }),
    fc.constant({ clusterSelector: { matchLabels: { zone: 'b' } } }),
  );

  it('puts each cluster in exactly one wave, whatever order they come in', () => {
    fc.assert(
      fc.property(fc.array(wave, { maxLength: 5 }), fleets, (waves, clusters) => {
        const ordered = orderWaves(waves, clusters);
        expect(
          ordered
            .flatMap((wave) => wave.clusters)
            .map(({ name }) => name)
            .sort(),
        ).toEqual(clusters.map(({ name }) => name).sort());
        expect(orderWaves(waves, clusters.toReversed())).toEqual(ordered);
      }),
      seeded,
    );
  });

  it('rounds a percentage up', () => {
    expect(
      orderWaves(
        [{ percent: 1 }, { percent: 50 }],
        [...'abcde'].map((name) => member(name)),
      ).map(({ clusters }) => clusters.length),
    ).toEqual([1, 3, 1]);
  });
});

it.each([
  [180, 200, true],
  [100, 200, false],
  [4, 4, false],
  [5, 9, true],
])('dropping %d of %d clusters needs approval: %s', (dropped, total, needed) => {
  expect(needsApproval(everywhere, dropped, total)).toBe(needed);
});

it('fails over a lone loss, waits out its time, and pauses for a mass outage but not for long-dead clusters', () => {
  const decide = (since, now) =>
    decideFailover(['a'], { since: new Map(Object.entries(since)), fleetSize: 5 }, { afterMs: 100, now });
  expect(decide({ a: 1e9 }, 1e9 + 99)).toEqual({ failed: [], paused: [], nextAt: 1e9 + 100 });
  expect(decide({ a: 1e9, b: 0, c: 0 }, 2e9)).toEqual({ failed: ['a'], paused: [] });
  expect(decide({ a: 1e9, b: 1e9 + 5 }, 2e9)).toEqual({ failed: [], paused: ['a'] });
});
