import { describe, expect, it } from 'vitest';
import { cluster, configMap, deployment, subscription } from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const settings = configMap('settings');
const placed = (placement, spec = {}) => subscription('app', [settings], { placement, ...spec });
const app = placed({});
const relabel = (admin, name, labels) => admin.patch(cluster(name), { metadata: { labels } });
const REGIONS = {
  eu1: { region: 'eu' },
  eu2: { region: 'eu' },
  us1: { region: 'us' },
  za1: { region: 'za' },
  bare: {},
};
const SITES = { cloud: { site: 'cloud' }, own1: { site: 'own' }, own2: { site: 'own' } };
const OWN_FIRST = [{ matchLabels: { site: 'own' } }];

describe('spread', () => {
  it.each([
    ['so many clusters', [{ min: 2, max: 2 }], ['eu1', 'bare']],
    ['every cluster of so many regions', [{ label: 'region', max: 2 }], ['eu1', 'eu2', 'us1']],
    ['one cluster in each region', [{ label: 'region', min: 3 }, { max: 3 }], ['eu1', 'us1', 'za1']],
  ])('takes %s', async (_what, spread, chosen) => {
    const { admin, where } = await startScenario(REGIONS);
    await admin.apply(settings, placed({ spread }));
    expect([where(settings), await admin.condition(app)]).toEqual([chosen, 'True']);
  });

  it('stays put while the rules hold, and moves no more than it must when they do not', async () => {
    const { admin, world, where, wait } = await startScenario(REGIONS);
    await admin.apply(settings, placed({ spread: [{ label: 'region', min: 2 }, { max: 2 }] }));
    await world.join('ap1', { region: 'ap' });
    await wait(60);
    expect(where(settings)).toEqual(['eu1', 'us1']);
    await relabel(admin, 'us1', { region: 'eu' });
    expect(where(settings)).toEqual(['eu1', 'ap1']);
  });

  it('sends to what there is, and says what is lacking', async () => {
    const { admin, where } = await startScenario(REGIONS);
    await admin.apply(settings, placed({ spread: [{ label: 'region', min: 4 }] }));
    expect(where(settings)).toEqual(['eu1', 'eu2', 'us1', 'za1']);
    expect((await admin.status(app)).conditions[0]).toMatchObject({
      reason: 'TooFewClusters',
      message: 'spec.placement asks for 4 values of the label region, but only 3 can be used.',
    });
    await relabel(admin, 'bare', { region: 'ap' });
    expect(await admin.condition(app)).toBe('True');
  });

  it('replaces a lost cluster with one that keeps the rules', async () => {
    const { admin, agents, where, wait } = await startScenario({ ...REGIONS, us2: { region: 'us' } });
    const spread = [{ label: 'region', min: 3 }, { max: 3 }];
    await admin.apply(settings, placed({ spread }, { failover: { afterSeconds: 60 } }));
    agents.us1.stop();
    await wait(120);
    agents.us1.start();
    await wait(30);
    expect(where(settings)).toEqual(['eu1', 'za1', 'us2']);
  });

  it('is refused with a minimum above its maximum', async () => {
    const { admin } = await startScenario();
    await expect(admin.apply(placed({ spread: [{ min: 3, max: 2 }] }))).rejects.toThrow('spec.placement.spread[0]');
  });
});

describe('preferred', () => {
  it('takes the rest only to meet a minimum', async () => {
    const { admin, where } = await startScenario(SITES);
    await admin.apply(settings, placed({ preferred: OWN_FIRST }));
    expect(where(settings)).toEqual(['own1', 'own2']);
    expect(await admin.why(settings, 'cloud')).toContain('placement');
    await admin.apply(placed({ preferred: OWN_FIRST, spread: [{ min: 3 }] }));
    expect(where(settings)).toEqual(['cloud', 'own1', 'own2']);
  });

  it('does not move for a better cluster that joins, until the spec is edited', async () => {
    const { admin, world, where, wait } = await startScenario({ cloud: SITES.cloud });
    const placement = { preferred: OWN_FIRST, spread: [{ max: 1 }] };
    await admin.apply(settings, placed(placement));
    await world.join('own1', SITES.own1);
    await wait(60);
    expect(where(settings)).toEqual(['cloud']);
    await admin.apply(placed(placement, { revisionHistoryLimit: 5 }));
    expect(where(settings)).toEqual(['own1']);
  });

  it('fills its own sites before the cloud, and leaves the cloud first', async () => {
    const { admin, agents, wait } = await startScenario(SITES);
    const web = (replicas) => deployment('web', { replicas });
    const shares = () => Object.values(agents).map((agent) => agent.get(web(0))?.spec.replicas ?? 0);
    const scale = async (replicas) => {
      // What is free is what a cluster has, less what it runs.
      for (const [at, size] of [100, 3, 3].entries())
        Object.values(agents)[at].send({
          type: 'capacity',
          nodes: [{ cpu: size - shares()[at], memory: 1e12, pods: 100 }],
        });
      await wait(10);
      await admin.apply(web(replicas));
      return shares();
    };
    await scale(4);
    const dynamic = { schedulingStrategy: 'Dividing', dividingScheduling: { type: 'Dynamic' } };
    await admin.apply(subscription('app', [web(4)], { ...dynamic, placement: { preferred: OWN_FIRST } }));
    expect([shares(), await scale(10), await scale(7), await scale(6)]).toEqual([
      [0, 2, 2],
      [4, 3, 3],
      [1, 3, 3],
      [0, 3, 3],
    ]);
  });
});
