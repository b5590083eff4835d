import { CLUSTERNET_API } from '@umbra/api';
import { describe, expect, it, vi } from 'vitest';
import {
  cluster,
  configMap,
  deployment,
  grant,
  labelled,
  manifest,
  override,
  subscription,
  toClusters,
  withLabels,
} from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const large = (name, letter) => configMap(name, letter.repeat(300_000));

describe("a namespace's quota", () => {
  it('bounds its objects for a tenant and not for an administrator, and frees what is deleted', async () => {
    const { world, admin, tenant } = await startScenario();
    world.quota.objects = 2;
    await admin.apply(grant('tenant', {}));
    await tenant.apply(configMap('a'), configMap('b'), configMap('a', 'edited'));
    await expect(tenant.apply(configMap('c'))).rejects.toThrow('the namespace shop may have 2 objects');
    await admin.apply(configMap('d'));
    await tenant.delete(configMap('a'), configMap('d'));
    await tenant.apply(configMap('c'));
  });

  it('counts Revisions, and still lets a tenant undo, shrink and delete', async () => {
    const { world, admin, tenant, contents } = await startScenario();
    const app = subscription('app', [large('a', 'x')]);
    world.quota.mebibytes = 1;
    await admin.apply(grant('tenant', {}));
    await tenant.apply(large('a', 'x'), app);
    for (const letter of 'yz') await tenant.apply(large('a', letter));
    await expect(tenant.apply(configMap('b'))).rejects.toThrow('may have 1 MiB with its Revisions');
    await tenant.act(app, 'undo');
    expect(contents(configMap('a')).map((value) => value[0])).toEqual(['y', 'y']);
    await tenant.apply(configMap('a', 'small'));
    await tenant.delete(app);
    await tenant.apply(large('b', 'x'));
  });

  const chart = (name, version, objects = []) =>
    manifest(CLUSTERNET_API, 'HelmChart', name, {
      spec: { repo: 'https://charts.example', chart: 'app', version, targetNamespace: 'shop', values: { objects } },
    });

  it('counts each chart archive once, fetches none past the quota, and frees those that go', async () => {
    const { world, admin, tenant, wait } = await startScenario();
    world.quota.mebibytes = 1;
    world.charts.archiveChars = 400_000;
    await admin.apply(grant('tenant', {}));
    await tenant.apply(chart('a', '1.0.0'), chart('same', '1.0.0'));
    await tenant.apply(chart('b', '2.0.0'));
    await tenant.apply(chart('c', '3.0.0'));
    expect(await admin.condition(chart('b', '2.0.0'))).toBe('True');
    expect((await admin.status(chart('c', '3.0.0'))).reason).toContain('the namespace shop may have 1 MiB');
    await expect(tenant.apply(large('a', 'x'))).rejects.toThrow('exceeded quota');
    await tenant.delete(chart('b', '2.0.0'), chart('c', '3.0.0'));
    await wait(130);
    await tenant.apply(large('a', 'x'));
  });

  it("counts a render once for all its clusters, against the HelmChart's namespace", async () => {
    const { world, admin, tenant, where } = await startScenario();
    const rendered = (letter) => ({ ...large('out', letter), metadata: { name: 'out', namespace: 'elsewhere' } });
    const prepare = world.charts.prepare.bind(world.charts);
    // A chart renders far more than its values.
    vi.spyOn(world.charts, 'prepare').mockImplementation((due: any) => {
      const { object } = due.sendable.rendered;
      const { spec } = chart('app', object.spec.version, [rendered(object.spec.version[0])]);
      return prepare({
        ...due,
        sendable: { ...due.sendable, rendered: { ...due.sendable.rendered, object: { ...object, spec } } },
      });
    });
    world.quota.mebibytes = 0.5;
    await admin.apply(grant('tenant', {}, { namespaces: ['shop', 'elsewhere'] }));
    await tenant.apply(chart('app', '1.0.0'), subscription('app', [chart('app', '1.0.0')]));
    expect(where(rendered('1'))).toEqual(['dev', 'prod']);
    await expect(tenant.apply(large('a', 'x'))).rejects.toThrow('exceeded quota');
    await tenant.apply(configMap('small'), chart('app', '2.0.0'));
    expect(await admin.condition(chart('app', '2.0.0'))).toBe('TooLarge');
  });
});

describe('a Plan', () => {
  it('is refused with over 1,000 objects', async () => {
    const { admin } = await startScenario();
    const objects = Array.from({ length: 1001 }, (_, at) => configMap(`c${at}`));
    await expect(admin.plan(...objects)).rejects.toThrow('at most 1000 objects');
  });

  it('reads nothing of what it does not touch', async () => {
    const { world, admin } = await startScenario();
    await admin.apply(...['a', 'b'].flatMap((name) => [configMap(name), subscription(name, [configMap(name)])]));
    const { cache } = world.replica();
    const [lists, gets] = [vi.spyOn(cache, 'list'), vi.spyOn(cache, 'get')];
    expect((await admin.plan(configMap('a', 'two'))).groups).toHaveLength(1);
    expect(lists.mock.calls).toEqual([]);
    expect(gets.mock.calls.filter(([key]) => key.includes('/shop/b'))).toEqual([]);
  });

  it("leaves the hub's own index as it was", async () => {
    const { world, admin } = await startScenario();
    const [a, b] = ['a', 'b'].map((name) => labelled(configMap(name), { app: 'web' }));
    const app = subscription('app', [withLabels({ app: 'web' })]);
    await admin.apply(a, app, override('first', a, { data: { first: '1' } }), grant('one', {}, { proxy: true }));
    const seen = () => {
      const { index, rights } = world.replica().informer.state();
      return structuredClone({
        clusters: [...index.clusters.all()],
        templates: index.templates.keysIn('shop').map((key) => [index.templates.get(key), index.overrides.of(key)]),
        rights: ['one', 'two'].map((name) => rights.rightsOf({ name, groups: [] })),
        sources: Array.from(index.sources(), (source) => {
          const [history, selection] = [index.histories.of(source.id), index.selections.get(source.id)];
          return [
            [source, index.fingerprint(source), index.unrecorded(source), selection.wanted],
            [index.ledgers.get(source.id), index.ledgers.entries(source.id), index.ledgers.removing(source.id)],
            [history.numbers, Array.from(history.ids(), (id) => history.partsOf(id))],
          ];
        }),
      });
    };
    const before = seen();
    const plans = [
      [b, labelled(configMap('a', 'two'), { app: 'web' })],
      [configMap('a'), override('second', a, { data: { second: '2' } })],
      [
        subscription('app', [b], toClusters({ env: 'dev' })),
        deployment('new'),
        subscription('new', [deployment('new')]),
      ],
      [
        labelled(cluster('dev'), { more: 'labels' }),
        grant('one', {}, { proxy: false }),
        grant('two', {}, { proxy: true }),
      ],
    ];
    for (const objects of plans) {
      expect((await admin.plan(...objects)).groups).not.toEqual([]);
      expect(seen()).toEqual(before);
    }
  });

  it('takes the last of several manifests for one object', async () => {
    const { admin } = await startScenario();
    await admin.apply(configMap('a'), subscription('app', [configMap('a')]));
    const { groups } = await admin.plan(configMap('a', 'first'), configMap('a', 'last'));
    expect(groups[0].changes.map(({ after }) => after.data.value)).toEqual(['last']);
  });
});
