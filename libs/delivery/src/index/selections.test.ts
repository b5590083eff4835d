import { Interpreters } from '@umbra/interpreter';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Selection } from './selection.js';
import { Selections } from './selections.js';
import { Templates } from './templates.js';

const name = fc.constantFrom('a', 'b', 'c');
const labels = fc.constantFrom({}, { on: 'yes' });
const templates = fc.oneof(
  fc.record({ name, labels, owner: name }).map(({ owner, ...metadata }) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { ...metadata, annotations: { owner } },
  })),
  fc.record({ name, labels }).map((metadata) => ({ apiVersion: 'v1', kind: 'Secret', metadata })),
  fc.record({ name, labels, map: name, secret: name }).map(({ map, secret, ...metadata }) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { volumes: [{ configMap: { name: map } }, { secret: { secretName: secret } }] },
  })),
);
const feeds = fc.subarray([
  { kind: '*', labelSelector: { matchLabels: { on: 'yes' } } },
  { apiVersion: 'v1', kind: 'Pod', name: 'a' },
  { apiVersion: 'v1', kind: 'Secret', name: 'b' },
  { apiVersion: 'v1', kind: 'Pod' },
]);
const pointsBack = {
  target: { apiVersion: 'v1', kind: 'Pod' },
  dependencies: {
    rules: [
      { apiVersion: 'v1', kind: 'ConfigMap', where: 'candidate.metadata.annotations.owner == object.metadata.name' },
    ],
  },
};

it('keeps, change by change, the same selection that a fresh look gives, and announces every difference', () => {
  fc.assert(
    fc.property(
      feeds,
      fc.boolean(),
      fc.array(fc.tuple(templates, fc.nat(4)), { maxLength: 25 }),
      (chosen, withRule, writes) => {
        const stored = new Map();
        const catalogue = {
          templates: new Templates({ get: (key) => stored.get(key), list: () => [], collections: () => [] }),
          kinds: { byGroupKind: () => ({ namespaced: true }) },
          interpreters: new Interpreters(withRule ? [pointsBack] : []),
        };
        const selections = new Selections();
        const subscription = { metadata: { namespace: 'n' }, spec: { feeds: chosen } };
        selections.set('s', subscription);
        Array.from(selections.rebuildStale(catalogue));
        for (const [object, dice] of writes) {
          const before = new Set(selections.get('s').wanted.keys());
          const key = `${object.kind}/n/${object.metadata.name}`;
          if (dice === 0) stored.delete(`objects:${key}`);
          else
            stored.set(`objects:${key}`, {
              value: { object: { ...object, metadata: { ...object.metadata, namespace: 'n' } } },
            });
          catalogue.templates.refresh(key);
          const changes = [...selections.templateChanged(key), ...selections.rebuildStale(catalogue)];
          const announced = new Set(changes.flatMap(({ keys }) => keys));

          const [kept, fresh] = [selections.get('s'), new Selection(subscription, catalogue)];
          const after = new Set(fresh.wanted.keys());
          expect([new Set(kept.wanted.keys()), new Set(kept.missing.keys())]).toEqual([
            after,
            new Set(fresh.missing.keys()),
          ]);
          const affected = [...before, ...after].filter(
            (other) => other === key || before.has(other) !== after.has(other),
          );
          expect(affected.filter((other) => !announced.has(other))).toEqual([]);
        }
      },
    ),
    { seed: 19, numRuns: 300 },
  );
});
