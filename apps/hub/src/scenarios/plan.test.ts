import { ANNOTATION, keyOf } from '@umbra/api';
import { jsonEqual, withValueAt } from '@umbra/kube';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import {
  configMap,
  deployment,
  globalization,
  labelled,
  subscription,
  toClusters,
  withLabels,
} from '../testing/manifests.js';
import { DEV_AND_PROD, Person, startScenario } from '../testing/scenario.js';
import { World } from '../testing/world.js';

const NAMES = ['a', 'b'];
const value = fc.constantFrom('one', 'two', 'three');
const name = fc.constantFrom(...NAMES);
const released = (object, isReleased) => (isReleased ? labelled(object, { release: 'yes' }) : object);

const anyObject = fc.oneof(
  fc.tuple(name, value, fc.boolean()).map(([n, v, r]) => released(configMap(n, v), r)),
  fc
    .tuple(value, fc.subarray(NAMES), fc.boolean(), fc.nat(4))
    .map(([image, uses, r, replicas]) =>
      released(deployment('web', { image, replicas, uses: uses.map((used) => configMap(used)) }), r),
    ),
  fc
    .tuple(name, value, fc.constantFrom('ApplyNow', 'ApplyLater'))
    .map(([n, v, overridePolicy]) =>
      globalization(`of-${n}`, configMap(n), { data: { patched: v } }, { overridePolicy }),
    ),
  fc.tuple(fc.constantFrom({}, { env: 'dev' }), fc.boolean(), fc.boolean()).map(([to, inWaves, divides]) =>
    subscription('app', [withLabels({ release: 'yes' })], {
      ...toClusters(to),
      ...(inWaves && { rollout: { waves: [{ count: 1 }] } }),
      ...(divides && { schedulingStrategy: 'Dividing' }),
    }),
  ),
);
const files = fc.array(fc.uniqueArray(anyObject, { selector: keyOf, minLength: 1, maxLength: 4 }), {
  minLength: 2,
  maxLength: 6,
});

function changesBetween(before, after) {
  return [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((key) => {
    if (jsonEqual(before.get(key), after.get(key))) return [];
    return {
      object: key,
      action: after.has(key) ? (before.has(key) ? 'Update' : 'Create') : 'Remove',
      after: after.get(key),
    };
  });
}

it('plans exactly what the apply then does', async () => {
  let changes = 0;
  const property = fc.asyncProperty(files, async (series) => {
    const world = await World.create({ clusters: DEV_AND_PROD });
    try {
      const admin = new Person(world, world.caller('admin'));
      await admin.apply(subscription('app', [withLabels({ release: 'yes' })]));
      for (const file of series) {
        const before = new Map([...world.agents].map(([cluster, { objects }]) => [cluster, new Map(objects)]));
        const { groups } = await admin.plan(...file);
        // As with kubectl, each object takes longer to write than the leader takes to place it.
        for (const object of file) await new Person(world, admin.caller, 50).apply(object);
        await world.clock.advance(10_000);
        for (const [cluster, { objects }] of world.agents) {
          const planned = (groups.find(({ clusters }) => clusters.includes(cluster))?.changes ?? [])
            .filter(({ action }) => action !== 'Hold')
            .map(({ object, action, after }) => ({ object, action, after }));
          expect(planned).toEqual(changesBetween(before.get(cluster), objects));
          changes += planned.length;
        }
      }
    } finally {
      await world.end();
    }
  });
  await fc.assert(property, { seed: 13, numRuns: Number(process.env.PLAN_RUNS ?? 60) });
  expect(changes).toBeGreaterThan(60);
}, 600_000);

it('shows a new ApplyLater override of an unchanged template as waiting', async () => {
  const { admin, agents } = await startScenario();
  const settings = configMap('settings');
  const applied = withValueAt(settings, ['metadata', 'annotations', ANNOTATION.lastApplied], '{}');
  await admin.apply(applied, subscription('app', [settings]));
  const file = [globalization('loud', settings, { data: { level: 'debug' } }, { overridePolicy: undefined }), settings];
  expect((await admin.plan(...file)).groups).toEqual([
    {
      clusters: ['dev', 'prod'],
      changes: [
        {
          object: keyOf(settings),
          action: 'Hold',
          note: 'Globalization loud is ApplyLater, and waits for the next change',
        },
      ],
    },
  ]);
  await admin.apply(...file);
  expect(agents.dev.get(settings).data).toEqual({ value: 'one' });
});
