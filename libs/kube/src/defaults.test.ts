import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { builtinKinds } from './builtin/kinds.js';
import { conform } from './conform.js';
import { withDefaults, withoutDefaults } from './defaults.js';
import type { JsonObject, KubeObject } from './object.js';
import { builtin, SEEDED } from './testing/arbitraries.js';
import { shaped } from './testing/shaped.js';
import { validateObject } from './validate.js';

const authored = fc.constantFrom(...builtinKinds()).chain((kind) =>
  shaped(kind.schema).map((value) => {
    const object = conform(value as JsonObject, kind.schema, { builtin: true }).value;
    const metadata = { ...(object.metadata as JsonObject), name: 'a' };
    // A schema is too large to print in a counterexample.
    return {
      kind,
      object: { ...object, metadata } as KubeObject,
      [fc.toStringMethod]: () => `${kind.kind} ${JSON.stringify(object)}`,
    };
  }),
);

describe('any well-typed object of a built-in kind', () => {
  it('is unchanged by being read and put back', () => {
    const survives = fc.property(authored, ({ kind: { schema }, object }) => {
      expect(withoutDefaults(withDefaults(object, schema), object, schema)).toEqual(object);
    });
    fc.assert(survives, SEEDED);
  });

  it('reads the same once its defaults are dropped', () => {
    const readsAlike = fc.property(authored, ({ kind: { schema }, object }) => {
      expect(withDefaults(withoutDefaults(object, {}, schema), schema)).toEqual(withDefaults(object, schema));
    });
    fc.assert(readsAlike, SEEDED);
  });

  it('is validated with a field for each fault', () => {
    const judged = fc.property(authored, ({ kind, object }) =>
      validateObject(withDefaults(object, kind.schema), undefined, kind).every(({ field }) => field),
    );
    fc.assert(judged, SEEDED);
  });
});

it('keeps an authored value that equals its default, in a list that was reordered', () => {
  const { schema } = builtin('Service');
  const stored = { spec: { ports: [{ port: 1, protocol: 'TCP' }, { port: 2 }] } };
  const read = withDefaults({ spec: { ports: stored.spec.ports.toReversed() } }, schema);
  expect(withoutDefaults(read, stored, schema)).toEqual({
    spec: { ports: [{ port: 2 }, { port: 1, protocol: 'TCP' }] },
  });
});
