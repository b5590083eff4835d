import { Interpreters } from '@umbra/interpreter';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { SharedText } from '../reports/shared-text.js';
import { Readings } from './readings.js';

const interpreters = new Interpreters([
  { target: { apiVersion: 'example.com/v1', kind: 'Judged' }, healthy: 'object.spec.hostname == "host-a"' },
]);
const time = fc.constantFrom('2026-01-01T00:00:00Z', '2026-01-02T00:00:00Z');
const some = (...values) => fc.constantFrom(...values);
const ofKind = (apiVersion, kind, spec, status) =>
  fc.record({
    apiVersion: some(apiVersion),
    kind: some(kind),
    metadata: fc.record({ name: some('x'), uid: fc.uuid(), creationTimestamp: time }, { noNullPrototype: true }),
    spec: fc.record(spec),
    status: fc.record(status),
  });
const conditions = fc.tuple(fc.record({ type: some('Ready'), status: some('True', 'False'), lastUpdateTime: time }));
const objects = fc.oneof(
  ofKind('apps/v1', 'Deployment', { replicas: some(1) }, { readyReplicas: some(0, 1), conditions }),
  ofKind('v1', 'Service', { clusterIP: some('', '10.0.0.1', '10.0.0.2') }, {}),
  ofKind('v1', 'PersistentVolumeClaim', { volumeName: some('pv-1', 'pv-2') }, { phase: some('Lost', 'Pending') }),
  ofKind('batch/v1', 'Job', {}, { startTime: time }),
  ofKind('example.com/v1', 'Judged', { hostname: some('host-a', 'host-b') }, {}),
);

it('reads a report that follows others of its shape as it reads one alone', () => {
  const readings = new Readings(interpreters);
  fc.assert(
    fc.property(objects, some(undefined, 'WaitForFirstConsumer'), (object, eventReason) => {
      const [alone, shared] = [0, 1].map(() => ({ value: { object: JSON.stringify(object), eventReason } }));
      shared.value.object = SharedText.of(shared.value.object, 'x');
      expect(readings.of(shared)).toEqual({ ...new Readings(interpreters).of(alone), number: expect.any(Number) });
    }),
    { seed: 19, numRuns: 500 },
  );
});
