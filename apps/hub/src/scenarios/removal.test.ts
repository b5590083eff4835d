import { ANNOTATION, keyOf } from '@umbra/api';
import { timestamp } from '@umbra/kube';
import { describe, expect, it } from 'vitest';
import {
  claim,
  cluster,
  configMap,
  delivery,
  deployment,
  grant,
  localization,
  onRemove,
  subscription,
  toClusters,
} from '../testing/manifests.js';
import { alike, startScenario } from '../testing/scenario.js';

const settings = configMap('settings');
const app = subscription('app', [settings]);

describe('an object that is no longer wanted', () => {
  it.each([
    ['is deleted by default', settings, undefined, []],
    ['is left if it holds data', claim('data'), undefined, ['dev', 'prod']],
    ['is deleted if it says Delete', onRemove(claim('data'), 'Delete'), 'Delete', []],
    ['is left if it says Keep', onRemove(settings, 'Keep'), 'Keep', ['dev', 'prod']],
  ])('%s, also once its template is gone', async (_fate, object, policy, remaining) => {
    const { admin, agents, where } = await startScenario();
    await admin.apply(object, subscription('app', [object]));
    await admin.delete(object);
    expect(agents.dev.received.at(-1).order).toMatchObject({ key: keyOf(object), action: 'remove' });
    expect([agents.dev.received.at(-1).order.onRemove, where(object)]).toEqual([policy, remaining]);
    expect(agents.dev.orderFor(object)).toBeUndefined();
  });

  it('stays while another Subscription wants it, at the version of the oldest', async () => {
    const { admin, agents } = await startScenario();
    const web = deployment('web', { replicas: 4 });
    const [older, newer] = [
      subscription('older', [web], { schedulingStrategy: 'Dividing' }),
      subscription('newer', [web]),
    ];
    await admin.apply(web, older);
    await admin.apply(newer);
    expect([agents.dev.get(web).spec.replicas, await admin.condition(newer)]).toEqual([2, 'SubscriptionConflict']);
    await admin.delete(older);
    expect([agents.dev.get(web).spec.replicas, await admin.condition(newer)]).toEqual([4, 'True']);
    expect(agents.dev.writes).not.toContain(`delete ${keyOf(web)}`);
  });

  it('stays while it is a dependency of an object that is held there', async () => {
    const { admin, where } = await startScenario();
    const web = deployment('web', { uses: [settings] });
    const needsVariable = localization('prod', 'first', web, [
      { op: 'remove', path: '/spec/template/spec/containers/0/envFrom/0/configMapRef/optional' },
    ]);
    await admin.apply(settings, web, subscription('app', [web]));
    await admin.apply(needsVariable);
    await admin.apply(deployment('web'));
    expect(where(settings)).toEqual(['prod']);
    await admin.delete(needsVariable);
    expect(where(settings)).toEqual([]);
  });

  it("is adopted only under Adopt, and only on an administrator's word", async () => {
    const { admin, tenant, agents } = await startScenario();
    await admin.apply(grant('tenant', {}), settings, app);
    expect(agents.dev.orderFor(settings).adopt).toBeUndefined();
    await expect(tenant.apply(subscription('mine', [settings], { conflictResolution: 'Adopt' }))).rejects.toThrow(
      'role admin',
    );
    await admin.patch(app, { spec: { conflictResolution: 'Adopt' } });
    expect(agents.dev.orderFor(settings).adopt).toBe(true);
  });
});

describe('a removal from most clusters', () => {
  const narrowed = subscription('app', [settings], toClusters({ 'clusters.clusternet.io/cluster-name': 'c1' }));

  it('waits however long it takes, and goes once it is approved', async () => {
    const { admin, where, wait } = await startScenario(alike(6));
    await admin.apply(settings, app);
    await admin.apply(narrowed);
    await wait(300);
    expect([where(settings).length, await admin.condition(app)]).toEqual([6, 'AwaitingApproval']);
    const { approval } = (await admin.status(app)).pendingRemoval;
    await admin.patch(app, { metadata: { annotations: { [ANNOTATION.approveRemoval]: approval } } });
    expect(where(settings)).toEqual(['c1']);
  });

  it('is cancelled by undoing the change, and has the limits of removalApproval', async () => {
    const { admin, where } = await startScenario(alike(3));
    await admin.apply(settings, app);
    await admin.patch(app, { spec: { removalApproval: { minClusters: 2 } } });
    await admin.apply(narrowed);
    expect(await admin.condition(app)).toBe('AwaitingApproval');
    await admin.apply(app);
    expect([where(settings).length, await admin.condition(app)]).toEqual([3, 'True']);
  });

  it('stops at the same point when clusters are relabelled one by one', async () => {
    const { admin, where } = await startScenario(alike(8, { env: 'prod' }));
    await admin.apply(settings, subscription('app', [settings], toClusters({ env: 'prod' })));
    for (const name of Object.keys(alike(8))) await admin.patch(cluster(name), { metadata: { labels: { env: 'x' } } });
    expect(where(settings)).toEqual(['c5', 'c6', 'c7', 'c8']);
  });
});

describe('a deleted Subscription', () => {
  async function deletedWhileProdIsOffline() {
    const scenario = await startScenario();
    await scenario.admin.apply(settings, app);
    scenario.agents.prod.stop();
    await scenario.admin.delete(app);
    expect((await scenario.admin.status(app)).removingFrom).toEqual(['prod']);
    return scenario;
  }

  it('goes even if it never selected anything', async () => {
    const { admin } = await startScenario();
    await admin.apply(app);
    await admin.delete(app);
    expect(await admin.get(app)).toBeUndefined();
  });

  it('stays until every cluster has confirmed', async () => {
    const { admin, agents, where, wait } = await deletedWhileProdIsOffline();
    agents.prod.start();
    await wait(10);
    expect([where(settings), await admin.get(app), await admin.get(delivery('app', 'prod'))]).toEqual([
      [],
      undefined,
      undefined,
    ]);
  });

  it('goes when the cluster is abandoned, which keeps its objects', async () => {
    const { admin, agents, where, wait } = await deletedWhileProdIsOffline();
    await admin.patch(app, { metadata: { annotations: { [ANNOTATION.abandon]: 'prod' } } });
    agents.prod.start();
    await wait(10);
    expect([where(settings), await admin.get(app)]).toEqual([['prod'], undefined]);
  });
});

it("takes a Grant's RBAC out of the clusters when the Grant expires", async () => {
  const { admin, agents, wait } = await startScenario();
  const bindings = () => [...agents.dev.objects.keys()].filter((key) => key.includes('umbra:access:tenant'));
  await admin.apply(grant('tenant', { env: 'dev' }, { proxy: true, expiresAt: timestamp(Date.now() + 60_000) }));
  await wait(45);
  expect(bindings()).toHaveLength(1);
  await wait(7);
  expect(bindings()).toEqual([]);
});
