import fc from 'fast-check';
import { expect, it } from 'vitest';
import { phasesOf } from './phases.js';

const part = (object, phase, links = {}) => ({
  object: { ...object, metadata: { annotations: phase === undefined ? {} : { 'umbra.dev/phase': String(phase) } } },
  ...links,
});

it('puts a Namespace and a definition in the lowest phase of what is in them', () => {
  const definition = { spec: { group: 'example.com', names: { kind: 'Widget' } } };
  const phases = phasesOf(
    new Map([
      ['Namespace//shop', part({})],
      ['CustomResourceDefinition.apiextensions.k8s.io//widgets.example.com', part(definition, 5)],
      ['Widget.example.com/shop/first', part({}, -1)],
      ['Job.batch/shop/migrate', part({}, -2)],
    ]),
  );
  expect([...phases].map(([key, phase]) => `${key.split('/')[2]} ${phase}`)).toEqual([
    'migrate -2',
    'shop -2',
    'first -1',
    'widgets.example.com -1',
  ]);
});

it('never has a template wait for something that waits for it', () => {
  const key = (at) => `ConfigMap/shop/c${at}`;
  const template = fc.record({
    phase: fc.option(fc.integer({ min: -2, max: 2 }), { nil: undefined }),
    uses: fc.array(fc.nat(7), { maxLength: 3 }),
  });
  fc.assert(
    fc.property(fc.array(template, { minLength: 8, maxLength: 8 }), (all) => {
      fc.pre(all.some(({ phase }) => phase !== undefined));
      const phases = phasesOf(
        new Map(all.map(({ phase, uses }, at) => [key(at), part({}, phase, { uses: uses.map(key) })])),
      );
      all.forEach(({ phase = 0 }, at) => {
        const users = all.flatMap(({ uses }, other) =>
          uses.includes(at) && other !== at ? phases.get(key(other)) : [],
        );
        expect(phases.get(key(at))).toBe(Math.min(phase, ...users));
      });
      expect([...phases.values()]).toEqual([...phases.values()].sort((a, b) => a - b));
    }),
    { seed: 3, numRuns: 200 },
  );
});
