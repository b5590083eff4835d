import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { schedule } from './schedule.js';

const seeded = { seed: 11, numRuns: 300 };
const member = (name, labels) => ({ uid: name, name, id: name, namespace: name, labels, taints: [] });
const fleets = fc
  .array(fc.record({ region: fc.constantFrom('eu', 'us', 'ap', 'sa'), site: fc.constantFrom('own', 'cloud') }), {
    minLength: 1,
    maxLength: 12,
  })
  .map((all) => all.map((labels, at) => member(`c${at}`, labels)));
const everywhere = { subscribers: [{ clusterAffinity: {} }], feeds: [] };
const preferred = [{ matchLabels: { site: 'own' } }];
const regionsOf = (clusters) => new Set(clusters.map(({ labels }) => labels.region)).size;
const uids = (clusters) => new Set(clusters.map(({ uid }) => uid));

describe('spread', () => {
  const rules = fc
    .tuple(fc.integer({ min: 1, max: 3 }), fc.nat(2), fc.nat(3), fc.boolean())
    .map(([min, more, spare, prefers]) => ({
      spread: [{ label: 'region', min, max: min + more }, { max: min + spare }],
      ...(prefers && { preferred }),
    }));

  it('keeps every maximum, and meets the minimum or says that it cannot', () => {
    fc.assert(
      fc.property(rules, fleets, (placement, clusters) => {
        const [regions, all] = placement.spread;
        const { chosen, shortfall } = schedule({ ...everywhere, placement }, clusters, [], new Set());
        expect(chosen.length).toBeLessThanOrEqual(all.max);
        expect(regionsOf(chosen)).toBeLessThanOrEqual(regions.max);
        expect(regionsOf(chosen)).toBeGreaterThanOrEqual(Math.min(regions.min, regionsOf(clusters)));
        expect(shortfall?.reason).toBe(regionsOf(clusters) < regions.min ? 'TooFewClusters' : undefined);
      }),
      seeded,
    );
  });

  it('drops no cluster for one that joins, while the rules are met', () => {
    fc.assert(
      fc.property(rules, fleets, fleets, (placement, clusters, joining) => {
        const spec = { ...everywhere, placement };
        const first = schedule(spec, clusters, [], new Set());
        fc.pre(!first.shortfall);
        const more = [...joining.map(({ name, labels }) => member(`a${name}`, labels)), ...clusters];
        expect(schedule(spec, more, [], uids(first.chosen)).chosen).toEqual(expect.arrayContaining(first.chosen));
      }),
      seeded,
    );
  });
});

describe('preferred clusters', () => {
  const spec = {
    ...everywhere,
    schedulingStrategy: 'Dividing',
    dividingScheduling: { type: 'Dynamic' },
    placement: { preferred },
  };
  const capacity = ({ name }) => (Number(name.slice(1)) * 3) % 7;
  const sum = (clusters, count) => clusters.reduce((all, cluster) => all + count(cluster), 0);

  it('are filled first, and emptied last', () => {
    fc.assert(
      fc.property(fleets, fc.array(fc.nat(40), { minLength: 1, maxLength: 4 }), (clusters, totals) => {
        const own = clusters.filter(({ labels }) => labels.site === 'own');
        let previous = new Map();
        for (const total of totals.map((wanted) => Math.min(wanted, sum(clusters, capacity)))) {
          const workload = { key: 'web', total, previous, capacity };
          const { shares } = schedule(spec, clusters, [workload], new Set(previous.keys())).divisions.get('web');
          const share = ({ uid }) => shares.get(uid) ?? 0;
          expect([sum(own, share), sum(clusters, share)]).toEqual(
            [own, clusters].map((some) => Math.min(total, sum(some, capacity))),
          );
          previous = shares;
        }
      }),
      seeded,
    );
  });

  it('give way to the others only where there are none', () => {
    const [own, cloud] = [member('c1', { site: 'own' }), member('c2', { site: 'cloud' })];
    const chosenOf = (clusters) =>
      schedule({ ...everywhere, placement: { preferred } }, clusters, [], new Set()).chosen;
    expect([chosenOf([cloud, own]), chosenOf([cloud])]).toEqual([[own], [cloud]]);
  });
});
