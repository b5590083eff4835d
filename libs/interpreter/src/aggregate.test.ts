import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { aggregateStatus, reflect, sampleOf } from './aggregate.js';
import { isObserved } from './health/judge.js';
import { Interpreters } from './interpreters.js';

const API = {
  Deployment: 'apps/v1',
  ReplicaSet: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  Job: 'batch/v1',
  CronJob: 'batch/v1',
  Ingress: 'networking.k8s.io/v1',
  HorizontalPodAutoscaler: 'autoscaling/v2',
  PodDisruptionBudget: 'policy/v1',
  Widget: 'example.com/v1',
};
const object = (kind, spec = {}, status?, metadata = {}) => ({
  apiVersion: API[kind] ?? 'v1',
  kind,
  metadata: { name: 'x', generation: 5, ...metadata },
  spec,
  status,
});
const interpreters = new Interpreters([]);

/** A cluster as the hub sees it. With no object it is silent, and with `stale` it has an older version. */
function target(live, at, stale = false) {
  const current = live !== undefined && !stale && isObserved(live);
  return {
    count: 1,
    clusters: [`c${at + 1}`],
    live: live && sampleOf(live),
    current,
    health: current ? interpreters.health(live) : { state: 'Progressing' },
  };
}
const statusOf = (kind, statuses, spec = {}) =>
  aggregateStatus(
    object(kind, spec),
    statuses.map((status, at) => target(status && object(kind, spec, { observedGeneration: 5, ...status }), at)),
    undefined,
  );
const is = (type, status = 'True', reason?) => ({ conditions: [{ type, status, reason }] });

describe('workloads', () => {
  const report = fc.record({
    wanted: fc.nat(4),
    short: fc.constantFrom('', '', '', 'updatedReplicas', 'readyReplicas', 'old', 'unobserved', 'stale', 'silent'),
  });
  /** What kubectl rollout status and Helm wait for, taken together. */
  const looksDone = (replicas, status) =>
    status.observedGeneration === 5 &&
    ['replicas', 'updatedReplicas', 'readyReplicas', 'availableReplicas'].every(
      (field) => (status[field] ?? replicas) === replicas,
    );

  it.each(['Deployment', 'StatefulSet', 'ReplicaSet'])('makes a %s look done exactly when every cluster is', (kind) => {
    fc.assert(
      fc.property(fc.nat(5), fc.array(report, { maxLength: 4 }), (replicas, reports) => {
        const lags = ({ wanted, short }) =>
          short !== '' &&
          !(short.endsWith('Replicas') && wanted === 0) &&
          !(short === 'updatedReplicas' && kind === 'ReplicaSet');
        const targets = reports.map(({ wanted, short }, at) => {
          const count = (field) => Math.max(0, wanted - Number(short === field));
          const status = {
            observedGeneration: short === 'unobserved' ? 4 : 5,
            replicas: wanted + Number(short === 'old'),
            updatedReplicas: count('updatedReplicas'),
            readyReplicas: count('readyReplicas'),
            availableReplicas: count('readyReplicas'),
          };
          return target(
            short === 'silent' ? undefined : object(kind, { replicas: wanted }, status),
            at,
            short === 'stale',
          );
        });
        const status = aggregateStatus(object(kind, { replicas }), targets, { observedGeneration: 4 });
        expect(looksDone(replicas, status)).toBe(reports.length > 0 && !reports.some(lags));
        expect(status.replicas).toBeLessThanOrEqual(replicas);
      }),
      { seed: 3, numRuns: 1000 },
    );
  });

  it('sums a DaemonSet, and does not call it observed while a cluster is silent', () => {
    const counters = (count) => ({
      desiredNumberScheduled: count,
      updatedNumberScheduled: count,
      numberAvailable: count,
    });
    expect(statusOf('DaemonSet', [counters(2), counters(3)])).toMatchObject({ ...counters(5), observedGeneration: 5 });
    expect(statusOf('DaemonSet', [counters(2), undefined]).observedGeneration).toBe(0);
  });
});

it.each([
  ['Job', [is('Complete'), {}], { conditions: [] }],
  ['Job', [], { conditions: [] }],
  ['Job', [is('Complete'), is('Complete')], is('Complete', 'True', 'CompletionsReached')],
  [
    'Job',
    [is('Complete'), is('Failed', 'True', '\u001b[2J')],
    { conditions: [{ type: 'Failed', reason: 'Failed', message: 'Failed in c2.' }] },
  ],
  [
    'CronJob',
    [{ lastScheduleTime: '1', lastSuccessfulTime: '1' }, { lastScheduleTime: '2' }],
    { lastScheduleTime: '2', lastSuccessfulTime: undefined },
  ],
  ['Pod', [{ phase: 'Succeeded' }, { phase: 'Running' }], { phase: 'Running' }],
  ['Pod', [{ phase: 'Running' }, undefined], { phase: 'Pending' }],
  ['Pod', [{ phase: 'Running' }, { phase: 'Failed' }], { phase: 'Failed', message: 'Failed in c2.' }],
  ['PersistentVolumeClaim', [{ phase: 'Bound' }, undefined], { phase: 'Pending' }],
  [
    'PersistentVolumeClaim',
    ['2Gi', '1500Mi'].map((storage) => ({ phase: 'Bound', capacity: { storage } })),
    { phase: 'Bound', capacity: { storage: '1500Mi' } },
  ],
  [
    'PersistentVolumeClaim',
    [{ phase: 'Bound' }, { phase: 'Lost' }],
    { phase: 'Lost', conditions: [{ message: 'Failed in c2.' }] },
  ],
  ['PersistentVolume', [{ phase: 'Bound' }, { phase: 'Available' }], { phase: 'Available' }],
  ['PersistentVolume', [], { phase: 'Pending' }],
  [
    'Ingress',
    ['a', 'b', 'a'].map((ip) => ({ loadBalancer: { ingress: [{ ip }] } })),
    { loadBalancer: { ingress: [{ ip: 'a' }, { ip: 'b' }] } },
  ],
  [
    'Service',
    [{ loadBalancer: { ingress: [{ ip: 'a' }] } }, {}],
    { loadBalancer: expect.toSatisfy(({ ingress }) => !ingress) },
  ],
  ['HorizontalPodAutoscaler', [{ desiredReplicas: 2 }, { desiredReplicas: 7 }], { desiredReplicas: 7 }],
  [
    'PodDisruptionBudget',
    [
      { currentHealthy: 5, desiredHealthy: 2, disruptionsAllowed: 3 },
      { currentHealthy: 1, desiredHealthy: 2 },
    ],
    { currentHealthy: 1, desiredHealthy: 2, disruptionsAllowed: 0 },
  ],
  ['Widget', [{ size: 1 }, { size: 1 }], { size: 1, observedGeneration: 5 }],
  [
    'Widget',
    [
      { size: 1, ...is('Ready') },
      { size: 2, ...is('Ready', 'False') },
    ],
    { conditions: [{ type: 'Ready', status: 'False', message: 'Waiting for c2.' }] },
  ],
  ['Widget', [{ size: 1 }, undefined], { observedGeneration: 0 }],
])('aggregates a %s from %j', (kind, statuses, expected) => {
  expect(statusOf(kind, statuses)).toMatchObject(expected);
});

it('reflects only the listed fields, and only those on which all clusters agree', () => {
  const bound = (volumeName) =>
    object(
      'PersistentVolumeClaim',
      { volumeName, storageClassName: 'fast', volumeMode: 'Block' },
      {},
      { annotations: { 'pv.kubernetes.io/bind-completed': 'yes', private: 'x' } },
    );
  const paths = (...claims) =>
    reflect(
      object('PersistentVolumeClaim'),
      claims.map((live, at) => target(live, at)),
    ).map(({ path }) => path.at(-1));
  expect(paths(bound('a'))).toEqual(['volumeName', 'storageClassName', 'pv.kubernetes.io/bind-completed']);
  expect(paths(bound('a'), bound('b'))).toEqual(['storageClassName', 'pv.kubernetes.io/bind-completed']);
  expect(paths(bound('a'), undefined)).toEqual([]);
});

it("shows one cluster's IP on a Service, and on a load balancer only once all have an address, since Helm waits for one", () => {
  const service = (type, clusterIP, ingress) => object('Service', { type, clusterIP }, { loadBalancer: { ingress } });
  const shown = (type, ingress) =>
    reflect(object('Service', { type }), [
      target(service(type, '10.0.0.1', [{ ip: 'a' }]), 0),
      target(service(type, '10.0.0.2', ingress), 1),
    ]).map(({ value }) => value);
  expect([shown('LoadBalancer', [{ ip: 'b' }]), shown('LoadBalancer', []), shown('ClusterIP', [])]).toEqual([
    ['10.0.0.1'],
    [],
    ['10.0.0.1'],
  ]);
});

describe('what is healthy without being done', () => {
  const outdated = { replicas: 2, updatedReplicas: 0, readyReplicas: 2, availableReplicas: 2 };

  it("shows a paused Deployment's own counters, and that it is paused", () => {
    expect(statusOf('Deployment', [outdated], { replicas: 2, paused: true })).toMatchObject({
      ...outdated,
      observedGeneration: 5,
      conditions: [{ type: 'Available' }, { type: 'Progressing', status: 'Unknown', reason: 'DeploymentPaused' }],
    });
  });

  it.each(['Deployment', 'StatefulSet', 'ReplicaSet'])(
    "takes a %s's counters from clusters, whatever its health",
    (kind) => {
      const count = fc.nat(3);
      const counts = fc.record({
        replicas: count,
        updatedReplicas: count,
        readyReplicas: count,
        availableReplicas: count,
      });
      fc.assert(
        fc.property(counts, (status) => {
          const reported = target(object(kind, { replicas: 2 }, { ...status, observedGeneration: 5 }), 0);
          const [healthy, unhealthy] = ['Healthy', 'Progressing'].map((state) => {
            const targets = [{ ...reported, health: { state } }];
            const { conditions, observedGeneration, ...counters } = aggregateStatus(
              object(kind, { replicas: 2 }),
              targets,
            );
            return counters;
          });
          expect(healthy).toEqual(unhealthy);
        }),
        { seed: 5, numRuns: 200 },
      );
    },
  );

  it('keeps tools waiting on a Deployment whose pods are up but which an Interpreter calls unhealthy', () => {
    const live = object('Deployment', { replicas: 2 }, { ...outdated, updatedReplicas: 2, observedGeneration: 5 });
    const targets = [{ ...target(live, 0), health: { state: 'Progressing', reason: 'Unhealthy' } }];
    expect(aggregateStatus(object('Deployment', { replicas: 2 }), targets).observedGeneration).toBeLessThan(5);
  });

  it('does not call a suspended Job complete', () => {
    const status = statusOf('Job', [is('Suspended'), is('Complete')], { suspend: true });
    expect(status.conditions).toMatchObject([{ type: 'Suspended', status: 'True' }]);
  });
});

it('shows a resize that a cluster cannot do, on a claim that is still bound', () => {
  const bound = { phase: 'Bound', capacity: { storage: '1Gi' } };
  const allocatedResourceStatuses = { storage: 'ControllerResizeInfeasible' };
  expect(statusOf('PersistentVolumeClaim', [bound, { ...bound, allocatedResourceStatuses }])).toMatchObject({
    ...bound,
    allocatedResourceStatuses,
    conditions: [{ type: 'ControllerResizeError', reason: 'ControllerResizeInfeasible', message: 'Failed in c2.' }],
  });
});

it('does not show a Ready of an older generation as that of the latest', () => {
  const status = statusOf('Widget', [{ conditions: [{ type: 'Ready', status: 'True', observedGeneration: 4 }] }]);
  expect(status).toMatchObject({ observedGeneration: 0, conditions: [{ type: 'Ready', status: 'False' }] });
});

it('shows that a custom object has failed in one cluster, as kstatus reads it', () => {
  expect(statusOf('Widget', [is('Ready'), is('Stalled', 'True', 'BadSpec')]).conditions).toMatchObject([
    { type: 'Ready', status: 'False' },
    { type: 'Stalled', status: 'True', reason: 'BadSpec', message: 'Failed in c2.' },
  ]);
});
