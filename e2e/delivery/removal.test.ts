import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  claim,
  configMap,
  deployment,
  find,
  inClusters,
  manifest,
  namespace,
  reaches,
  startFleet,
  subscription,
  until,
} from '../harness/index.js';

let fleet, hub, c1, c2, c3;
const sub = (path) => subscription(path, []);
const presence = (object) => Promise.all(fleet.clusters.map(async (cluster) => Boolean(await find(cluster, object))));
const unsubscribe = (path) => hub.kubectl(['delete', 'subscription', '-n', ...path.split('/'), '--timeout=60s']);
async function send(path, objects, spec?) {
  await applyAll(hub, ...objects, subscription(path, objects, spec));
  await reaches(hub, sub(path), 'Applied');
}

beforeAll(async () => {
  fleet = await startFleet({ clusters: 3, controllers: false });
  ({
    hub,
    clusters: [c1, c2, c3],
  } = fleet);
});
afterAll(() => fleet?.stop());

describe('removal', () => {
  it('waits for approval when most clusters are dropped, and undoing the edit cancels it', async () => {
    const wide = configMap('default/wide');
    const spec = { removalApproval: { minClusters: 2 } };
    await send('default/wide', [wide], spec);
    const { uid } = (await c3.client.get(wide)).metadata;
    const narrow = () => applyAll(hub, subscription('default/wide', [wide], { ...spec, ...inClusters('c1') }));
    await narrow();
    const first = (await reaches(hub, sub('default/wide'), 'Scheduled', 'AwaitingApproval')).status.pendingRemoval;
    expect(first.clusters).toEqual(['c2', 'c3']);
    await send('default/wide', [wide], spec);
    expect((await reaches(hub, sub('default/wide'), 'Ready')).status.pendingRemoval).toBeUndefined();

    // An approval of the earlier removal does not count for a later one.
    await hub.kubectl(['annotate', 'subscription', 'wide', `umbra.dev/approve-removal=${first.approval}`]);
    await narrow();
    await reaches(hub, sub('default/wide'), 'Scheduled', 'AwaitingApproval');
    await hub.restart();
    await applyAll(hub, configMap('default/wide', { key: 'later' }));
    await expect.poll(async () => (await c1.client.get(wide)).data.key).toBe('later');
    expect((await c3.client.get(wide)).metadata.uid).toBe(uid);
    await hub.umbra(['approve', 'wide']);
    await expect.poll(() => presence(wide)).toEqual([true, false, false]);
  });

  it("leaves claims, the namespace and others' objects when a namespace's template is deleted", async () => {
    const [ns, data, ours, theirs] = [
      namespace('doomed'),
      claim('doomed/data'),
      configMap('doomed/ours'),
      configMap('doomed/theirs'),
    ];
    await applyAll(hub, ns);
    await send('doomed/all', [ns, data, ours], inClusters('c1'));
    await c1.client.create(theirs);
    expect((await hub.kubectl(['delete', 'namespace', 'doomed', '--timeout=60s'])).stderr).toMatch(
      /Namespace doomed stays in c1/,
    );
    expect(await find(c1, ours)).toBeUndefined();
    for (const object of [ns, data, theirs])
      expect((await c1.client.get(object)).metadata.deletionTimestamp).toBeUndefined();

    const { uid } = (await c1.client.get(data)).metadata;
    await applyAll(hub, ns);
    await send('doomed/again', [ns, data], inClusters('c1'));
    expect((await c1.client.get(data)).metadata.uid).toBe(uid);
  });

  it('deletes data only when told to, and keeps anything when told to', async () => {
    const scratch = claim('default/scratch', { annotations: { 'umbra.dev/on-remove': 'Delete' } });
    const kept = configMap('default/kept', undefined, { annotations: { 'umbra.dev/on-remove': 'Keep' } });
    await send('default/policies', [scratch, kept], inClusters('c1'));
    const unsubscribed = unsubscribe('default/policies');
    await until('the delete', async () => (await c1.client.get(scratch)).metadata.deletionTimestamp);
    // These clusters run no controller that would take the claim's finalizer off.
    await c1.client.patch(scratch, { metadata: { finalizers: null } });
    await unsubscribed;
    expect(await find(c1, kept)).toBeDefined();
    await expect(
      applyAll(hub, configMap('default/typo', undefined, { annotations: { 'umbra.dev/on-remove': 'delete' } })),
    ).rejects.toThrow(/supported values: "Delete", "Keep"/);
  });

  it('names an offline cluster, cleans it when it returns, and can abandon it', async () => {
    const [first, second] = [configMap('default/first'), configMap('default/second')];
    await send('default/first', [first]);
    await send('default/second', [second]);
    await c3.agent.kill();
    await hub.kubectl(['delete', 'subscription', 'first', 'second', '--wait=false']);
    await expect.poll(async () => (await hub.client.get(sub('default/first'))).status.removingFrom).toEqual(['c3']);
    expect(await presence(first)).toEqual([false, false, true]);
    await expect.poll(() => presence(second)).toEqual([false, false, true]);
    await hub.umbra(['abandon', 'second', '--cluster-id', 'c3']);
    await until('the second to go', async () => !(await find(hub, sub('default/second'))));
    await c3.agent.restart();
    await until('the first to go', async () => !(await find(hub, sub('default/first'))));
    expect([await presence(first), await presence(second)]).toEqual([
      [false, false, false],
      [false, false, true],
    ]);
  });

  it('leaves a same-named object untouched, and adopts and releases it with its UID', async () => {
    const theirs = await c1.client.create(deployment('default/theirs'));
    const template = deployment('default/theirs', { replicas: 3 });
    await applyAll(hub, template, subscription('default/theirs', [template], inClusters('c1')));
    await reaches(hub, sub('default/theirs'), 'Applied', 'Conflict');
    expect((await hub.umbra(['why', 'deploy/theirs', '--cluster-id', 'c1'], { check: false })).stdout).toMatch(
      /Conflict.*Umbra did not create it/s,
    );
    await unsubscribe('default/theirs');
    expect(await c1.client.get(theirs)).toEqual(theirs);

    await send('default/theirs', [template], { ...inClusters('c1'), conflictResolution: 'Adopt' });
    await unsubscribe('default/theirs');
    const released = await c1.client.get(theirs);
    expect(released).toMatchObject({
      metadata: { uid: theirs.metadata.uid },
      spec: { replicas: 3, template: theirs.spec.template },
    });
    expect(released.metadata.labels).toBeUndefined();
    await applyAll(hub, subscription('default/theirs', [template], inClusters('c1')));
    await reaches(hub, sub('default/theirs'), 'Applied', 'Conflict');
  });

  it('keeps an object until the last Subscription lets go, and lets the oldest choose its version', async () => {
    const shared = deployment('default/shared', { replicas: 4 });
    await send('default/older', [shared], { ...inClusters('c1', 'c2'), schedulingStrategy: 'Dividing' });
    await applyAll(hub, subscription('default/newer', [shared], inClusters('c1')));
    await reaches(hub, sub('default/newer'), 'Applied', 'SubscriptionConflict');
    const { metadata, spec } = await c1.client.get(shared);
    expect(spec.replicas).toBe(2);
    await unsubscribe('default/older');
    await reaches(hub, sub('default/newer'), 'Applied');
    expect(await c1.client.get(shared)).toMatchObject({ metadata: { uid: metadata.uid }, spec: { replicas: 4 } });
    await unsubscribe('default/newer');
    expect(await presence(shared)).toEqual([false, false, false]);
  });

  it('stores and delivers nothing on a dry run, on the hub or through the proxy', async () => {
    await send('default/dry', [configMap('default/wet')], {
      feeds: [
        { apiVersion: 'v1', kind: 'ConfigMap', labelSelector: { matchLabels: { dry: 'yes' } } },
        { apiVersion: 'v1', kind: 'ConfigMap', name: 'wet' },
      ],
    });
    const dry = configMap('default/dry', undefined, { labels: { dry: 'yes' } });
    for (const server of [hub.url, `${hub.url}/clusters/c1/proxy`])
      await hub.kubectl(['--server', server, 'apply', '--dry-run=server', '-f', '-'], { input: JSON.stringify(dry) });
    await applyAll(hub, configMap('default/wet', { key: 'after' }));
    await expect.poll(async () => (await c1.client.get(configMap('default/wet'))).data.key).toBe('after');
    expect([await find(hub, dry), await find(c1, dry)]).toEqual([undefined, undefined]);
  });

  it('removes nothing from a cluster whose Cluster is deleted, and keeps its agent out', async () => {
    const orphan = configMap('default/orphan');
    await send('default/orphan', [orphan]);
    await hub.client.delete(manifest('umbra.dev/v1alpha1', 'Cluster', 'c2'));
    await expect.poll(() => c2.agent.logs()).toMatch(/refused the connection \(401\): the Cluster was deleted/);
    await unsubscribe('default/orphan');
    expect(await presence(orphan)).toEqual([false, true, false]);
  });
});
