import { Interpreters } from '@umbra/interpreter';
import { expect, it } from 'vitest';
import { Readings } from './readings.js';

function report({ ready = 2, generation = 1, observedGeneration = generation, time = '2026-01-01T00:00:00Z' }) {
  const conditions = [{ type: 'Available', status: 'True', lastTransitionTime: time }];
  const counters = { replicas: 2, updatedReplicas: 2, readyReplicas: ready, availableReplicas: ready };
  const object = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'web', generation },
    spec: { replicas: 2 },
    status: { ...counters, observedGeneration, conditions },
  };
  return { value: { object: JSON.stringify(object) } };
}

it('gives one reading to clusters that differ only in times and generations', () => {
  const readings = new Readings(new Interpreters([]));
  const first = readings.of(report({}));
  expect(first).toMatchObject({ observed: true, health: { state: 'Healthy' } });
  expect(readings.of(report({ generation: 7, time: '2026-02-02T00:00:00Z' }))).toBe(first);
});

it.each([
  ['is not ready', { ready: 1 }],
  ['has not observed its generation', { generation: 2, observedGeneration: 1 }],
])('never lends a healthy reading to a cluster that %s', (_name, difference) => {
  const readings = new Readings(new Interpreters([]));
  readings.of(report({}));
  expect(readings.of(report(difference)).health.state).toBe('Progressing');
});
