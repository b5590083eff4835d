import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  configMap,
  deployment,
  find,
  inClusters,
  manifest,
  reaches,
  startFleet,
  subscription,
  until,
} from '../harness/index.js';

let fleet, hub, c1, c2, c3;
const sub = (name) => subscription(`default/${name}`, []);
const shares = (object) =>
  Promise.all(fleet.clusters.map(async (cluster) => (await find(cluster, object))?.spec.replicas));
const values = (object) => Promise.all(fleet.clusters.map(async (cluster) => (await find(cluster, object))?.data.key));
const taint = (name, taints) => hub.client.patch(manifest('umbra.dev/v1alpha1', 'Cluster', name), { spec: { taints } });
const clusterIs = (name, reason) => reaches(hub, manifest('umbra.dev/v1alpha1', 'Cluster', name), 'Ready', reason);

/** These clusters run no controllers, so each test says when and how a Deployment's rollout ends. */
async function finish(cluster, object, { fails = false } = {}) {
  const { metadata, spec } = await cluster.client.get(object);
  const count = fails ? 0 : spec.replicas;
  const conditions = [
    {
      type: 'Progressing',
      status: fails ? 'False' : 'True',
      reason: fails ? 'ProgressDeadlineExceeded' : 'NewReplicaSetAvailable',
    },
  ];
  const status = {
    observedGeneration: metadata.generation,
    replicas: count,
    updatedReplicas: count,
    readyReplicas: count,
    availableReplicas: count,
    conditions,
  };
  await cluster.client.patch(object, { status }, { subresource: 'status' });
}

beforeAll(async () => {
  fleet = await startFleet({
    clusters: { c1: { region: 'eu' }, c2: { region: 'eu' }, c3: { region: 'us' } },
    controllers: false,
  });
  ({
    hub,
    clusters: [c1, c2, c3],
  } = fleet);
  for (const [cluster, cpu] of [
    [c1, '2'],
    [c2, '4'],
    [c3, '6'],
  ]) {
    const node = manifest('v1', 'Node', 'node');
    await cluster.client.create({
      ...node,
      status: { allocatable: { cpu, memory: '64Gi', pods: '110' }, conditions: [{ type: 'Ready', status: 'True' }] },
    });
    await cluster.client.patch(node, { spec: { taints: null } });
  }
});
afterAll(() => fleet?.stop());

describe('placement', () => {
  it('takes a Clusternet Subscription as it is, and divides by weight', async () => {
    const [web, settings] = [deployment('default/weighted', { replicas: 6 }), configMap('default/weighted')];
    const idOf = async (name) => (await hub.client.get(manifest('umbra.dev/v1alpha1', 'Cluster', name))).spec.clusterId;
    await applyAll(hub, web, settings);
    const input = `
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata: {name: weighted, namespace: default}
spec:
  schedulerName: default
  priority: 7
  schedulingStrategy: Dividing
  dividingScheduling: {type: Static}
  subscribers:
    - {clusterAffinity: {matchLabels: {clusters.clusternet.io/cluster-id: ${await idOf('c1')}}}, weight: 1}
    - {clusterAffinity: {matchLabels: {clusters.clusternet.io/cluster-name: c2}}, weight: 2}
  feeds:
    - {apiVersion: apps.clusternet.io/v1alpha1, kind: HelmChart, name: mysql, namespace: default}
    - {apiVersion: apps/v1, kind: Deployment, name: weighted, namespace: default}
    - {apiVersion: v1, kind: ConfigMap, name: weighted, namespace: default}`;
    expect((await hub.kubectl(['apply', '-f', '-'], { input })).stderr).toMatch(/spec.priority has no effect/);
    await expect.poll(() => shares(web)).toEqual([2, 4, undefined]);
    expect(await values(settings)).toEqual(['value', 'value', undefined]);
    await finish(c2, web);
    await expect
      .poll(async () => (await hub.client.get(sub('weighted'))).status)
      .toMatchObject({
        bindingClusters: ['cluster-c1/c1', 'cluster-c2/c2'],
        replicas: { 'apps/v1/Deployment/default/weighted': [2, 4] },
        desiredReleases: 2,
        completedReleases: 2,
        conditions: [{ status: 'True' }, { reason: 'FeedNotFound' }, { status: 'False' }, { type: 'Reconciling' }],
        aggregatedStatuses: [
          { kind: 'ConfigMap' },
          {
            feedStatusSummary: { available: false, replicaStatus: { readyReplicas: 4 } },
            feedStatusDetails: [
              { clusterName: 'c1', available: false },
              { clusterName: 'c2', available: true },
            ],
          },
        ],
      });
    await hub.kubectl(['scale', 'deploy/weighted', '--replicas=7']);
    await expect.poll(() => shares(web)).toEqual([2, 5, undefined]);
  });

  it('divides by free capacity, and says when there is too little', async () => {
    const container = { resources: { requests: { cpu: '1' } } };
    const [spread, packed] = [
      deployment('default/spread', { replicas: 6, container }),
      deployment('default/packed', { replicas: 7, container }),
    ];
    const dynamic = (dynamicDividing) => ({
      schedulingStrategy: 'Dividing',
      dividingScheduling: { type: 'Dynamic', dynamicDividing },
    });
    await applyAll(
      hub,
      spread,
      packed,
      subscription('default/spread', [spread], dynamic({})),
      subscription('default/packed', [packed], dynamic({ strategy: 'Binpack', maxClusters: 2 })),
    );
    await expect.poll(() => shares(spread)).toEqual([1, 2, 3]);
    await expect.poll(() => shares(packed)).toEqual([undefined, 1, 6]);
    await hub.kubectl(['scale', 'deploy/packed', '--replicas=12']);
    expect(
      (await reaches(hub, sub('packed'), 'Scheduled', 'InsufficientCapacity')).status.conditions[0].message,
    ).toMatch(/^2 replicas fit in no cluster/);
    await expect.poll(() => shares(packed)).toEqual([undefined, 5, 7]);
    await hub.kubectl(['delete', 'subscription', 'spread', 'packed']);
  });

  it('takes so many clusters of each subgroup', async () => {
    const object = configMap('default/grouped');
    const subscribers = ['eu', 'us'].map((region) => ({
      clusterAffinity: { matchLabels: { region } },
      subGroupStrategy: { minClusters: 1 },
    }));
    await applyAll(hub, object, subscription('default/grouped', [object], { subscribers, schedulingBySubGroup: true }));
    await reaches(hub, sub('grouped'), 'Ready');
    expect(await values(object)).toEqual(['value', undefined, 'value']);
  });

  it('keeps new work off a NoSchedule cluster, and evicts only on NoExecute, after the toleration', async () => {
    const [old, fresh] = [configMap('default/old'), configMap('default/fresh')];
    const clusterTolerations = [{ key: 'drain', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 3 }];
    await applyAll(hub, old, subscription('default/old', [old], { clusterTolerations }));
    await reaches(hub, sub('old'), 'Ready');
    await taint('c3', [{ key: 'full', effect: 'NoSchedule' }]);
    await applyAll(hub, fresh, subscription('default/fresh', [fresh]));
    await reaches(hub, sub('fresh'), 'Ready');
    expect([await values(old), await values(fresh)]).toEqual([
      ['value', 'value', 'value'],
      ['value', 'value', undefined],
    ]);
    expect((await hub.umbra(['why', 'cm/fresh', '--cluster-id', 'c3'], { check: false })).stdout).toMatch(
      /the taint full:NoSchedule is not tolerated/,
    );

    const [{ timeAdded }] = (await taint('c3', [{ key: 'drain', effect: 'NoExecute' }])).spec.taints;
    await until('the eviction', async () => !(await find(c3, old)));
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(timeAdded) + 3000);
    await taint('c3', null);
  });

  it('sends a change in waves, halts on failure, survives a restart, and lets a newer change supersede it', async () => {
    const web = deployment('default/waved');
    const images = () =>
      Promise.all(
        fleet.clusters.map(async (cluster) =>
          (await find(cluster, web))?.spec.template.spec.containers[0].image.replace(/.*busybox.*/, 'v1'),
        ),
      );
    await applyAll(
      hub,
      web,
      subscription('default/waved', [web], {
        rollout: { waves: [{ count: 1 }, { clusterSelector: { matchLabels: { region: 'us' } } }], soakSeconds: 1 },
      }),
    );
    for (const [cluster, expected] of [
      [c1, ['v1', undefined, undefined]],
      [c3, ['v1', undefined, 'v1']],
      [c2, ['v1', 'v1', 'v1']],
    ]) {
      await expect.poll(images).toEqual(expected);
      await finish(cluster, web);
    }
    await hub.kubectl(['wait', 'subscription/waved', '--for=condition=Ready']);

    await hub.kubectl(['set', 'image', 'deploy/waved', 'main=bad']);
    await expect.poll(images).toEqual(['bad', 'v1', 'v1']);
    await finish(c1, web, { fails: true });
    await reaches(hub, sub('waved'), 'Ready', 'RolloutHalted');
    await hub.restart();
    expect((await hub.umbra(['why', 'deploy/waved', '--cluster-id', 'c2'], { check: false })).stdout).toMatch(
      /WaitingForWave/,
    );

    await hub.kubectl(['set', 'image', 'deploy/waved', 'main=good']);
    await expect.poll(images).toEqual(['good', 'v1', 'v1']);
    const healthyAt = Date.now();
    await finish(c1, web);
    await expect.poll(images).toEqual(['good', 'v1', 'good']);
    expect(Date.now()).toBeGreaterThanOrEqual(healthyAt + 1000);
    expect((await c2.client.get(web)).metadata.generation).toBe(1);
  });

  it('lets a hotfix survive in a paused cluster, until it is resumed', async () => {
    const object = configMap('default/hot');
    await applyAll(hub, object, subscription('default/hot', [object]));
    await reaches(hub, sub('hot'), 'Ready');
    await hub.umbra(['pause', 'hot', '--cluster-id', 'c2']);
    await applyAll(hub, configMap('default/hot', { key: 'two' }));
    await expect.poll(() => values(object)).toEqual(['two', 'value', 'two']);
    await c2.client.patch(object, { data: { key: 'hotfix' } });
    await c2.agent.restart();
    await expect
      .poll(async () => (await hub.client.reports(object)).items.map(({ data }) => data.key))
      .toEqual(['two', 'hotfix', 'two']);
    await reaches(hub, sub('hot'), 'Applied', 'Paused');
    await hub.umbra(['resume', 'hot', '--cluster-id', 'c2']);
    await expect.poll(() => values(object)).toEqual(['two', 'two', 'two']);
  });

  it('fails over, removes the old copies only once the new are ready, and pauses when many clusters go', async () => {
    const web = deployment('default/moved', { replicas: 6 });
    await applyAll(
      hub,
      web,
      subscription('default/moved', [web], {
        schedulingStrategy: 'Dividing',
        failover: { afterSeconds: 1 },
        ...inClusters('c1', 'c2', 'c3'),
      }),
    );
    await expect.poll(() => shares(web)).toEqual([2, 2, 2]);
    await c3.agent.kill();
    await expect.poll(() => shares(web)).toEqual([3, 3, 2]);
    const delivery = manifest('umbra.dev/v1alpha1', 'Delivery', 'default/moved.c3');
    await reaches(hub, delivery, 'Scheduled', 'FailingOver');
    for (const cluster of [c1, c2]) await finish(cluster, web);
    await reaches(hub, delivery, 'Scheduled', 'Removing');
    await c3.agent.restart();
    await expect.poll(() => shares(web)).toEqual([3, 3, undefined]);

    await hub.client.patch(sub('moved'), { spec: { failover: { afterSeconds: 3 } } });
    await expect.poll(() => shares(web)).toEqual([2, 2, 2]);
    await Promise.all([c2.agent.kill(), c3.agent.kill()]);
    await clusterIs('c2', 'AgentOffline');
    await reaches(hub, sub('moved'), 'Scheduled', 'FailoverPaused');
    expect(await shares(web)).toEqual([2, 2, 2]);
  });
});
