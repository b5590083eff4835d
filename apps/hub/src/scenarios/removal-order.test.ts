import { keyOf, UMBRA_API } from '@umbra/api';
import { describe, expect, it } from 'vitest';
import {
  claim,
  clusterScoped,
  configMap,
  contentOf,
  delivery,
  deployment,
  labelled,
  onRemove,
  secret,
  subscription,
  withLabels,
} from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const released = (object) => labelled(object, { release: 'yes' });
const byLabel = subscription('app', [withLabels({ release: 'yes' })]);
const shop = clusterScoped('v1', 'Namespace', 'shop');
const deletions = (agent) => agent.writes.filter((write) => write.startsWith('delete'));

describe('Keep', () => {
  const doomed = released(onRemove(claim('data'), 'Delete'));

  it('wins when one edit drops a claim and annotates it', async () => {
    const { admin, where } = await startScenario();
    await admin.apply(doomed, byLabel);
    await admin.apply(onRemove(claim('data'), 'Keep'));
    expect(where(doomed)).toEqual(['dev', 'prod']);
  });

  it.each([
    ['', () => undefined],
    [', and the template is then deleted', (admin) => admin.delete(doomed)],
  ])('wins when it is added during a pause%s', async (_then, then) => {
    const { admin, where } = await startScenario();
    await admin.apply(doomed, byLabel);
    await admin.patch(byLabel, { spec: { pausedClusters: ['prod'] } });
    await admin.apply(onRemove(claim('data'), 'Delete'));
    await admin.quickly.apply(onRemove(claim('data'), 'Keep'));
    await then(admin);
    await admin.patch(byLabel, { spec: { pausedClusters: null } });
    expect(where(doomed)).toEqual(['prod']);
  });
});

describe('a dependency that is dropped', () => {
  const [old, next] = [secret('old'), secret('next')];

  it('stays while the live object names it, and goes after that has changed', async () => {
    const { admin, agents, where, wait } = await startScenario();
    const web = deployment('web', { uses: [old] });
    await admin.apply(old, next, web, subscription('app', [web]));
    agents.prod.verdictOn = (object) => (contentOf(object) === 'v2' ? 'refused' : 'healthy');
    await admin.apply(deployment('web', { image: 'v2', uses: [next] }));
    expect(where(old)).toEqual(['prod']);
    expect(await admin.why(old, 'prod')).toContain('Deployment shop/web still names it');
    agents.prod.verdictOn = () => 'healthy';
    agents.prod.reconsider();
    await wait(5);
    expect([agents.prod.writes.slice(-2), await admin.condition(subscription('app', []))]).toEqual([
      [`update ${keyOf(web)}`, `delete ${keyOf(old)}`],
      'True',
    ]);
  });

  it('goes after what names it when a Subscription is deleted', async () => {
    const { admin, agents } = await startScenario();
    const web = deployment('web', { uses: [old] });
    await admin.apply(old, web, subscription('app', [web]));
    await admin.delete(subscription('app', []));
    expect(deletions(agents.dev)).toEqual([`delete ${keyOf(web)}`, `delete ${keyOf(old)}`]);
  });

  it('goes even if it and another name each other', async () => {
    const { admin, agents } = await startScenario();
    const rules = [{ apiVersion: 'v1', kind: 'ConfigMap', names: '[object.data.value]' }];
    const spec = { target: { apiVersion: 'v1', kind: 'ConfigMap' }, dependencies: { rules } };
    const [a, b] = [configMap('a', 'b'), configMap('b', 'a')];
    await admin.apply(clusterScoped(UMBRA_API, 'Interpreter', 'pair', { spec }), a, b, subscription('app', [a]));
    await admin.delete(subscription('app', []));
    expect(deletions(agents.dev).sort()).toEqual([`delete ${keyOf(a)}`, `delete ${keyOf(b)}`]);
  });
});

it('keeps a workload while the cluster refuses the one that replaces it', async () => {
  const { admin, agents, where, wait } = await startScenario();
  const [blue, green] = [released(deployment('blue')), released(deployment('green'))];
  await admin.apply(blue, byLabel);
  agents.prod.verdictOn = ({ metadata }) => (metadata.name === 'green' ? 'refused' : 'healthy');
  await admin.quickly.delete(blue);
  await admin.apply(green);
  expect([where(blue), where(green)]).toEqual([['prod'], ['dev']]);
  agents.prod.verdictOn = () => 'healthy';
  agents.prod.reconsider();
  await wait(5);
  expect(agents.prod.writes.slice(-2)).toEqual([`create ${keyOf(green)}`, `delete ${keyOf(blue)}`]);
});

describe('a Namespace that is marked Delete', () => {
  const [base, data] = [subscription('base', [shop]), subscription('data', [claim('data')])];

  it("waits for another Subscription's claim, and says so", async () => {
    const { admin, where } = await startScenario();
    await admin.apply(onRemove(shop, 'Delete'), onRemove(claim('data'), 'Delete'), base, data);
    await admin.delete(base);
    expect(where(shop)).toEqual(['dev', 'prod']);
    expect((await admin.status(delivery('base', 'dev'))).problems[0].message).toBe(
      'it holds PersistentVolumeClaim shop/data, which shop/data still has there',
    );
    await admin.delete(data);
    expect([where(shop), await admin.get(base)]).toEqual([[], undefined]);
  });

  it('is left if only kept things are in it, and blocks nothing', async () => {
    const { admin, where } = await startScenario();
    await admin.apply(onRemove(shop, 'Delete'), claim('data'), base, data);
    await admin.delete(data);
    await admin.delete(base);
    expect([where(shop), where(claim('data')), await admin.get(base)]).toEqual([
      ['dev', 'prod'],
      ['dev', 'prod'],
      undefined,
    ]);
  });
});

it.each([0, 3, 4.5])('leaves an object alone that moves to another Subscription %d s later', async (seconds) => {
  const { admin, agents, wait } = await startScenario();
  const [moving, a, b] = [configMap('moving'), configMap('a'), configMap('b')];
  await admin.apply(moving, a, b, subscription('first', [a, moving]), subscription('second', [b]));
  await admin.quickly.apply(subscription('first', [a]));
  await wait(seconds);
  await admin.apply(subscription('second', [b, moving]));
  expect([deletions(agents.dev), agents.dev.orderFor(moving).action]).toEqual([[], 'apply']);
});
