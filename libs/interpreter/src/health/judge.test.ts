import { builtinKinds } from '@umbra/kube';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { causeOf, Interpreters } from '../interpreters.js';
import { MAX_CAUSE_CHARS } from './health.js';

const bundled = new Interpreters([]);
const WIDGET = { apiVersion: 'example.com/v1', kind: 'Widget' };
const condition = (type, status, reason?, message?, more?) => ({ type, status, reason, message, ...more });
const having = (...conditions) => ({ conditions });
const widget = (status, metadata = {}) => ({ ...WIDGET, metadata: { name: 'x', generation: 2, ...metadata }, status });

function builtIn(kind, spec, status, metadata = {}) {
  const { apiVersion } = builtinKinds().find((each) => each.kind === kind);
  const object = { apiVersion, kind, metadata: { name: 'x', generation: 2, ...metadata }, spec };
  return { ...object, status: { observedGeneration: 2, ...status } };
}

/** A health as one line: its state or `AtRest`, its reason, and its cause. */
function verdict(live, surroundings?) {
  const { state, atRest, reason, cause } = bundled.health(live, surroundings);
  return [atRest && state === 'Healthy' ? 'AtRest' : state, reason, cause && `(${cause})`].filter(Boolean).join(' ');
}

describe('a kind with no rule', () => {
  const ready = condition('Ready', 'True');
  const old = { observedGeneration: 1 };

  it.each([
    ['Healthy', undefined],
    ['Healthy', having(ready, condition('Stalled', 'False'), condition('Reconciling', 'False'))],
    ['Healthy', having({ ...ready, observedGeneration: 2 })],
    ['Healthy', having({ ...ready, observedGeneration: 0 })],
    ['Failed BadSpec (BadSpec: no such size)', having(ready, condition('Stalled', 'True', 'BadSpec', 'no such size'))],
    ['Failed Stalled', having(condition('Reconciling', 'True'), condition('Stalled', 'True'))],
    ['Progressing Reconciling (Growing)', having(ready, condition('Reconciling', 'True', 'Growing'))],
    [
      'Progressing Reconciling (Refused: 403)',
      having(condition('Ready', 'False', 'Refused', '403'), condition('Reconciling', 'True', 'Retrying')),
    ],
    ['Progressing NotReady (Starting)', having(condition('Ready', 'Unknown', 'Starting'))],
    ['Progressing NotObserved', having({ ...ready, ...old })],
    ['Progressing NotObserved', having({ ...condition('Stalled', 'True'), ...old })],
    ['Progressing NotObserved', { ...having(ready), ...old }],
    ['Progressing NotObserved', { ...having(ready), observedGeneration: '1' }],
  ])('is %s with %j', (expected, status) => {
    expect(verdict(widget(status))).toBe(expected);
  });

  it('names the finalizers that its deletion waits for', () => {
    const leaving = widget(undefined, { deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: ['example.com/drain'] });
    expect(causeOf(bundled, leaving)).toBe('it is being deleted, and waits for example.com/drain');
  });
});

describe("a user's Interpreter", () => {
  const stalled = having(condition('Stalled', 'True', 'BadSpec'));
  const saying = (healthy, target = WIDGET) => new Interpreters([{ target, healthy }]);

  it('wins over kstatus and over a bundled rule', () => {
    const certificate = { apiVersion: 'cert-manager.io/v1', kind: 'Certificate' };
    const unissued = { ...widget(undefined), ...certificate };
    expect(saying('true').health(widget(stalled))).toEqual({ state: 'Healthy' });
    expect(saying('false').health(widget(having(condition('Ready', 'True')))).state).toBe('Progressing');
    expect(bundled.health(unissued).state).toBe('Progressing');
    expect(saying('true', certificate).health(unissued)).toEqual({ state: 'Healthy' });
  });

  it("keeps the object's own cause, and otherwise says that the rule failed", () => {
    expect(causeOf(saying('false'), widget(stalled))).toBe('BadSpec');
    expect(causeOf(saying('object.status.up'), widget({}))).toMatch(/^its Interpreter's rule failed: .*up/);
  });
});

describe('a built-in kind', () => {
  const pods = (replicas, updatedReplicas, availableReplicas) => ({
    replicas,
    updatedReplicas,
    availableReplicas,
    readyReplicas: availableReplicas,
  });
  const quota = having(condition('ReplicaFailure', 'True', 'FailedCreate', 'exceeded quota'));
  const late = having(condition('Progressing', 'False', 'ProgressDeadlineExceeded', 'timed out'));
  const paused = { replicas: 2, paused: true };
  const waiting = (reason, message?, more?) => [{ name: 'main', state: { waiting: { reason, message } }, ...more }];
  const crashing = waiting('CrashLoopBackOff', 'back-off', { lastState: { terminated: { exitCode: 3 } } });
  const resize = (storage, ...conditions) => ({ phase: 'Bound', allocatedResourceStatuses: { storage }, conditions });

  it.each([
    ['Deployment', 'AtRest Paused', paused, pods(0, 0, 0)],
    ['Deployment', 'AtRest Paused', paused, pods(2, 0, 2)],
    ['Deployment', 'AtRest Paused', paused, pods(3, 1, 2)],
    ['Deployment', 'Healthy', paused, pods(2, 2, 2)],
    ['Deployment', 'Progressing ReplicasNotReady', paused, pods(2, 2, 0)],
    ['Deployment', 'Healthy', { replicas: 0 }, {}],
    ['Deployment', 'Progressing ReplicasNotReady (FailedCreate: exceeded quota)', {}, quota],
    ['Deployment', 'Failed ProgressDeadlineExceeded', {}, late],
    [
      'Deployment',
      'Failed ProgressDeadlineExceeded (FailedCreate: exceeded quota)',
      {},
      having(...late.conditions, ...quota.conditions),
    ],
    ['ReplicaSet', 'Progressing ReplicasNotReady (FailedCreate: exceeded quota)', {}, quota],
    ['ReplicationController', 'Progressing ReplicasNotReady (FailedCreate: exceeded quota)', {}, quota],
    ['StatefulSet', 'Healthy', { updateStrategy: { type: 'OnDelete' } }, pods(1, 0, 1)],
    ['DaemonSet', 'Healthy', {}, { desiredNumberScheduled: 0 }],
    ['Job', 'AtRest Suspended', { suspend: true }, having(condition('Suspended', 'True'))],
    ['Job', 'Progressing Running', { suspend: false }, having(condition('Suspended', 'True'))],
    ['Job', 'AtRest Suspended', { parallelism: 0 }, {}],
    ['Job', 'Progressing Running', { parallelism: 0 }, { active: 1 }],
    [
      'Job',
      'Failed DeadlineExceeded (DeadlineExceeded: too long)',
      {},
      having(condition('Failed', 'True', 'DeadlineExceeded', 'too long')),
    ],
    ['CronJob', 'AtRest Suspended', { suspend: true }, {}],
    ['CronJob', 'Healthy', {}, {}],
    [
      'Pod',
      'Progressing NotReady (Unschedulable: 0/3 nodes)',
      {},
      having(condition('PodScheduled', 'False', 'Unschedulable', '0/3 nodes')),
    ],
    [
      'Pod',
      'Progressing NotReady (container main: ErrImagePull: not found)',
      {},
      { initContainerStatuses: waiting('ErrImagePull', 'not found') },
    ],
    ['Pod', 'Progressing NotReady', {}, { containerStatuses: waiting('ContainerCreating') }],
    [
      'Pod',
      'Failed CrashLoopBackOff (container main: CrashLoopBackOff: exit code 3)',
      {},
      { phase: 'Running', containerStatuses: crashing },
    ],
    [
      'Pod',
      'Failed Failed (container main: OOMKilled: exit code 137)',
      {},
      {
        phase: 'Failed',
        containerStatuses: [{ name: 'main', state: { terminated: { reason: 'OOMKilled', exitCode: 137 } } }],
      },
    ],
    [
      'Pod',
      'Failed Evicted (Evicted: low on disk)',
      {},
      { phase: 'Failed', reason: 'Evicted', message: 'low on disk' },
    ],
    ['PersistentVolumeClaim', 'Progressing Pending', {}, { phase: 'Pending' }],
    [
      'PersistentVolumeClaim',
      'Failed ClaimLost (its volume v is gone, or is bound to another claim)',
      { volumeName: 'v' },
      { phase: 'Lost' },
    ],
    [
      'PersistentVolumeClaim',
      'Failed ControllerResizeInfeasible (over the limit)',
      {},
      resize('ControllerResizeInfeasible', condition('ControllerResizeError', 'True', undefined, 'over the limit')),
    ],
    ['PersistentVolumeClaim', 'Failed NodeResizeInfeasible', {}, resize('NodeResizeInfeasible')],
    ['PersistentVolumeClaim', 'Progressing Resizing', {}, resize('ControllerResizeInProgress')],
    ['PersistentVolumeClaim', 'Progressing Resizing', {}, resize(undefined, condition('Resizing', 'True'))],
    [
      'PersistentVolumeClaim',
      'AtRest FileSystemResizePending',
      {},
      resize('NodeResizePending', condition('Resizing', 'True'), condition('FileSystemResizePending', 'True')),
    ],
    [
      'PersistentVolumeClaim',
      'Failed ModifyVolumeInfeasible',
      {},
      { phase: 'Bound', modifyVolumeStatus: { status: 'Infeasible' } },
    ],
    [
      'PersistentVolumeClaim',
      'Progressing ModifyingVolume',
      {},
      { phase: 'Bound', modifyVolumeStatus: { status: 'Pending' } },
    ],
    ['PersistentVolume', 'Failed VolumeFailed (cannot recycle)', {}, { phase: 'Failed', message: 'cannot recycle' }],
    ['VolumeAttachment', 'Progressing NotReady (no such disk)', {}, { attachError: { message: 'no such disk' } }],
    ['VolumeAttachment', 'Healthy', {}, { attached: true }],
    ['Service', 'Progressing NoAddress', { type: 'LoadBalancer' }, {}],
    ['Ingress', 'Healthy', {}, {}],
    ['ResourceClaim', 'Healthy', {}, {}],
    ['HorizontalPodAutoscaler', 'Healthy', {}, having(condition('ScalingActive', 'False', 'ScalingDisabled'))],
    [
      'CustomResourceDefinition',
      'Progressing NotEstablished (Installing)',
      {},
      having(condition('Established', 'False', 'Installing')),
    ],
    [
      'CustomResourceDefinition',
      'Failed KindConflict (KindConflict: in use)',
      {},
      having(condition('NamesAccepted', 'False', 'KindConflict', 'in use')),
    ],
    [
      'APIService',
      'Progressing NotAvailable (MissingEndpoints)',
      {},
      having(condition('Available', 'False', 'MissingEndpoints')),
    ],
    ['APIService', 'Healthy', {}, having(condition('Available', 'True'))],
    ['FlowSchema', 'Progressing NotReady (NotFound)', {}, having(condition('Dangling', 'True', 'NotFound'))],
    ['Node', 'Progressing NotReady (KubeletNotReady)', {}, having(condition('Ready', 'False', 'KubeletNotReady'))],
  ])('%s is %s (%#)', (kind, expected, spec, status) => {
    expect(verdict(builtIn(kind, spec, status))).toBe(expected);
  });

  it('does not take a Job that waits in a queue to be at rest', () => {
    const labels = { 'kueue.x-k8s.io/queue-name': 'batch' };
    const job = builtIn('Job', { suspend: true }, having(condition('Suspended', 'True')), { labels });
    expect(verdict(job)).toBe('Progressing Queued');
  });

  it('takes a claim to be at rest only while its cluster says that no pod has asked for it', () => {
    const claim = (annotations = {}) => builtIn('PersistentVolumeClaim', {}, { phase: 'Pending' }, { annotations });
    const unasked = { eventReason: 'WaitForFirstConsumer' };
    expect(verdict(claim(), unasked)).toBe('AtRest WaitForFirstConsumer');
    expect(verdict(claim(), { eventReason: 'WaitForPodScheduled' })).toBe('Progressing Pending');
    expect(verdict(claim({ 'volume.kubernetes.io/selected-node': 'n1' }), unasked)).toBe('Progressing Pending');
  });
});

it('gives a cause as one bounded line of well-formed text, whatever the cluster wrote', () => {
  const text = fc.string({
    unit: fc.constantFrom('a', ' ', '\n', '\u001b', '\u202e', '😀'),
    maxLength: 900,
    size: 'max',
  });
  fc.assert(
    fc.property(text, (message) => {
      const cause = causeOf(bundled, widget(having(condition('Ready', 'False', 'Broken', message))));
      expect(cause).toMatch(/^Broken[:a. 😀]*$/u);
      expect(cause.length).toBeLessThanOrEqual(MAX_CAUSE_CHARS);
    }),
    { seed: 4, numRuns: 200 },
  );
});
