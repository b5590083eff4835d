import { ANNOTATION, keyOf } from '@umbra/api';
import { holds } from '@umbra/interpreter';
import { describe, expect, it } from 'vitest';
import {
  configMap,
  contentOf,
  delivery,
  deployment,
  globalization,
  grant,
  localization,
  revision,
  secret,
  subscription,
  toClusters,
  withLabels,
} from '../testing/manifests.js';
import { DEV_AND_PROD, Person, startScenario } from '../testing/scenario.js';

const all = (spec = {}) => subscription('app', [{ kind: '*' }], spec);
const app = all();
const numbersOf = (world) =>
  [...world.store.entries.keys()]
    .flatMap((key) => (key.startsWith('revisions/') ? Number(key.split('/')[2]) : []))
    .sort((a, b) => a - b);

describe('a Revision', () => {
  it('takes the changes that come together, and says who made each and why', async () => {
    const { admin, tenant } = await startScenario();
    await admin.apply(grant('tenant', {}), configMap('a'), configMap('b'), app);
    const cause = { metadata: { annotations: { [ANNOTATION.changeCause]: 'ticket 7' } }, data: { value: 'two' } };
    await tenant.quickly.patch(configMap('a'), cause);
    await admin.quickly.delete(configMap('b'));
    await admin.apply(globalization('loud', configMap('a'), { data: { level: 'debug' } }));
    expect((await admin.get(revision('app', 2))).spec).toMatchObject({
      objects: 1,
      changes: [
        { object: 'ConfigMap/shop/a', action: 'Update', user: 'tenant', cause: 'ticket 7' },
        { object: 'Globalization.apps.clusternet.io//loud', action: 'Create', user: 'admin' },
        { object: 'ConfigMap/shop/b', action: 'Remove', user: 'admin' },
      ],
    });
    expect(await admin.status(delivery('app', 'dev'))).toMatchObject({ revision: 2, currentRevision: 2 });
  });

  it('is cut after 15 s of changes that never pause, each of which has been sent at once', async () => {
    const { world, admin, contents, wait } = await startScenario();
    await admin.apply(configMap('a'), app);
    for (let second = 0; second < 16; second++) {
      await admin.quickly.apply(configMap('a', `v${second}`));
      await wait(1);
      expect([contents(configMap('a'))[0], numbersOf(world).length]).toEqual([
        `v${second}`,
        second < 14 ? 1 : expect.any(Number),
      ]);
    }
    expect(numbersOf(world)).toEqual([1, 2]);
  });

  it('is not cut for placement, a pause, rights or a restart', async () => {
    const { world, admin, wait } = await startScenario();
    await admin.apply(
      configMap('a'),
      deployment('web', { uses: [configMap('a')] }),
      subscription('app', [deployment('web')]),
    );
    await admin.patch(app, { spec: { paused: true, ...toClusters({ env: 'dev' }) } });
    await admin.apply(grant('tenant', {}));
    world.crash(0);
    await world.startReplica(0);
    await wait(20);
    expect(numbersOf(world)).toEqual([1]);
  });

  it('stores only what changed, within the limit, and goes with its Subscription', async () => {
    const { world, admin } = await startScenario();
    const stored = () => [...world.store.entries.keys()].filter((key) => key.startsWith('revision'));
    await admin.apply(configMap('still'), configMap('gone'), all({ revisionHistoryLimit: 2 }));
    await admin.delete(configMap('gone'));
    for (const value of ['a', 'b', 'c', 'd', 'e']) await admin.apply(configMap('busy', value));
    expect(
      stored()
        .map((key) => key.split('/').slice(2).join('/'))
        .sort(),
    ).toEqual([
      '1/ConfigMap/shop/still',
      '5/ConfigMap/shop/busy',
      '6',
      '6/ConfigMap/shop/busy',
      '7',
      '7/ConfigMap/shop/busy',
    ]);
    await admin.delete(app);
    expect(stored()).toEqual([]);
  });

  it("shows no Secret's value in its diff, and nothing that the reader may not read", async () => {
    const { admin, tenant } = await startScenario();
    await admin.apply(grant('tenant', {}, { role: 'view' }), secret('key'), configMap('a'), app);
    const patch = globalization('patch', secret('key'), { data: { more: btoa('hidden') } });
    await admin.apply(secret('key', 'hidden'), configMap('a', 'two'), patch);
    const diff = await admin.view(revision('app', 2), 'diff');
    expect(diff.changes.map(({ before, after }) => [before?.data?.value, after.data?.value])).toEqual([
      ['one', 'two'],
      ['*** (before)', '*** (after)'],
      [undefined, undefined],
    ]);
    expect(JSON.stringify(diff)).not.toContain(btoa('hidden'));
    expect(await tenant.view(revision('app', 2), 'diff')).toMatchObject({
      omitted: 2,
      changes: [{ object: 'ConfigMap/shop/a' }],
    });
    expect((await tenant.get(revision('app', 2))).spec).toMatchObject({
      totalChanges: 3,
      changes: [{ object: 'ConfigMap/shop/a' }],
    });
  });

  it('is whole or absent, wherever the leader is killed while cutting it', async () => {
    const { world, admin, contents, wait } = await startScenario();
    await admin.apply(configMap('a'), all({ rollout: { waves: [{ count: 1 }] } }));
    for (let ms = 0; ms < 8; ms++) {
      await admin.quickly.apply(configMap('a', `v${ms}`), configMap('passing'));
      await wait(1.997 + ms / 1000);
      world.crash(0);
      await world.startReplica(0);
      await admin.delete(configMap('passing'));
      expect([contents(configMap('a')), contents(configMap('passing'))]).toEqual([
        [`v${ms}`, `v${ms}`],
        [undefined, undefined],
      ]);
    }
  });
});

describe('a cluster that waits for its wave', () => {
  const rollout = { waves: [{ clusterSelector: { matchLabels: { env: 'dev' } } }] };
  const [web, service] = [(image, replicas) => deployment('web', { image, replicas }), configMap('service')];

  async function stuckInDev(spec = {}) {
    const scenario = await startScenario();
    await scenario.admin.apply(web('v1', 4), service, all({ rollout, ...spec }));
    scenario.agents.dev.verdictOn = (object) => (contentOf(object) === 'bad' ? 'unhealthy' : 'healthy');
    await scenario.admin.apply(web('bad', 8), configMap('service', 'two'));
    return scenario;
  }

  it('is repaired at its own Revision, also after its agent restarts', async () => {
    const { admin, agents, contents, wait } = await stuckInDev();
    agents.prod.stop();
    agents.prod.objects.delete(keyOf(service));
    agents.prod.start();
    await wait(10);
    expect([contents(service), contents(web())]).toEqual([
      ['two', 'one'],
      ['bad', 'v1'],
    ]);
    expect(await admin.status(delivery('app', 'prod'))).toMatchObject({ revision: 1, currentRevision: 1 });
    expect(await admin.status(delivery('app', 'dev'))).toMatchObject({ revision: 2, currentRevision: 1 });
  });

  it('does not fall back on a Revision that never reached it', async () => {
    const { admin, tenant, contents } = await stuckInDev();
    await admin.apply(grant('tenant', { env: 'dev' }));
    await tenant.apply(web('mended'));
    expect([contents(web()), contents(service)]).toEqual([
      ['mended', 'v1'],
      ['two', 'two'],
    ]);
  });

  it("gets its wave's Revision when it joins", async () => {
    const { world, contents, wait } = await stuckInDev();
    await world.join('dev2', { env: 'dev' });
    await world.join('prod2', { env: 'prod' });
    await wait(10);
    expect(contents(web())).toEqual(['bad', 'v1', 'bad', 'v1']);
  });

  it("keeps a share of its own Revision's replicas", async () => {
    const { agents, wait } = await stuckInDev({ schedulingStrategy: 'Dividing' });
    agents.prod.lose(web());
    await wait(5);
    expect([agents.dev, agents.prod].map((agent) => agent.get(web()).spec.replicas)).toEqual([4, 2]);
  });

  it('is compared with another by Revision, override and share', async () => {
    const { admin } = await stuckInDev({ schedulingStrategy: 'Dividing' });
    await admin.apply(localization('dev', 'loud', service, { data: { level: 'debug' } }));
    expect(await admin.view(app, 'compare', 'cluster=dev&cluster=prod')).toMatchObject({
      clusters: [
        { name: 'dev', revision: 3 },
        { name: 'prod', revision: 1 },
      ],
      differences: [
        { object: keyOf(service), causes: ['Revision', 'Override'], second: { data: { value: 'one' } } },
        { object: keyOf(web()), causes: ['Revision', 'Share'] },
      ],
    });
  });

  it('is sent no half of a file', async () => {
    const { admin, agents, contents, wait } = await startScenario();
    await admin.apply(web('v1'), service, all({ rollout }));
    await admin.quickly.apply(web('v2'));
    await wait(1.5);
    expect(contents(web())).toEqual(['v1', 'v1']);
    await admin.apply(configMap('service', 'two'));
    expect([(await admin.status(app)).revision, contentOf(agents.prod.get(service))]).toEqual([2, 'two']);
  });
});

describe('a status', () => {
  it.each([
    ['an edit', (admin) => admin.apply(configMap('a', 'two'))],
    ['a new template', (admin) => admin.apply(configMap('c'))],
    ['a delete', (admin) => admin.delete(configMap('b'))],
    ['an override', (admin) => admin.apply(globalization('loud', configMap('a'), { data: { level: 'debug' } }))],
    ['a change of feeds', (admin) => admin.apply(subscription('app', [configMap('a')]))],
  ])(
    'is not Ready on any replica from the moment of %s, until that has reached the clusters',
    async (_what, change) => {
      const { world, admin, agents, wait } = await startScenario(DEV_AND_PROD, 2);
      await admin.apply(configMap('a'), configMap('b'), app);
      const readers = [0, 1].map((replica) => new Person(world, world.caller('admin', replica)));
      const ready = async () => {
        const answers = [];
        for (const reader of readers)
          for (const object of [app, delivery('app', 'prod')]) answers.push(await reader.condition(object));
        return answers.filter((answer) => answer === 'True').length;
      };
      expect(await ready()).toBe(4);
      agents.prod.reportDelayMs = 20_000;
      await change(admin.quickly);
      for (const seconds of [0, 0.05, 1, 10]) {
        await wait(seconds);
        expect([await ready(), await admin.condition(app, 'Reconciling')]).toEqual([0, 'True']);
      }
      await wait(45);
      expect([await ready(), await admin.condition(app, 'Reconciling')]).toEqual([4, undefined]);
    },
  );

  it('of a Delivery is not Ready once its Subscription has gone, since a new one may take the name', async () => {
    const { admin, wait } = await startScenario();
    await admin.apply(configMap('a'), subscription('app', [withLabels({ none: 'such' })]));
    await admin.quickly.delete(app);
    for (let ms = 0; ms < 1000 && (await admin.get(app)); ms++) await wait(0.001);
    expect(await admin.condition(delivery('app', 'dev'))).toBe('Pending');
  });

  it('is written again after a change that is taken back at once, so that a watcher hears of it', async () => {
    const { admin, wait } = await startScenario();
    await admin.apply(configMap('a'), app);
    await admin.quickly.apply(configMap('passing'));
    const meanwhile = await admin.get(app);
    await admin.quickly.delete(configMap('passing'));
    await wait(10);
    const after = await admin.get(app);
    expect([holds(meanwhile, 'Ready'), holds(after, 'Ready')]).toEqual([false, true]);
    expect(after.metadata.resourceVersion).not.toBe(meanwhile.metadata.resourceVersion);
  });
});
