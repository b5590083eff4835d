import fc from 'fast-check';
import { expect, it } from 'vitest';
import { builtinKinds } from './builtin/kinds.js';
import { conform } from './conform.js';
import { compileSchema } from './crd/schema.js';
import { fitStatus } from './fit-status.js';
import { builtin, document, SEEDED } from './testing/arbitraries.js';
import { shaped } from './testing/shaped.js';
import { validateValue } from './validate.js';

const time = '2030-01-01T00:00:00Z';
const custom = (status, fitted) =>
  fitStatus(fitted, compileSchema({ type: 'object', properties: { status } }, {}), { builtin: false, time });

it('makes any status valid for any built-in kind, and leaves a valid one as it is', () => {
  const schemas = builtinKinds().flatMap(({ schema }) => schema.properties?.get('status') ?? []);
  const cases = fc
    .nat(schemas.length - 1)
    .chain((at) => fc.tuple(fc.constant(at), fc.oneof(shaped(schemas[at]), document)));
  const isValid = fc.property(cases, ([at, given]) => {
    const root = { properties: new Map([['status', schemas[at]]]) };
    const status = fitStatus(given, root, { builtin: true, time });
    if (status === undefined) return;
    const { unknown, causes } = conform({ status }, root, { builtin: true });
    expect([unknown, causes, validateValue({ status }, root, false)]).toEqual([[], [], []]);
    expect(fitStatus(status, root, { builtin: true, time })).toEqual(status);
  });
  fc.assert(isValid, SEEDED);
});

it('fills in what a condition requires', () => {
  const conditions = [{ type: 'Ready', status: 'False' }];
  expect(fitStatus({ conditions }, builtin('PodDisruptionBudget').schema, { builtin: true, time })).toMatchObject({
    disruptionsAllowed: 0,
    conditions: [{ type: 'Ready', status: 'False', reason: 'Ready', message: '', lastTransitionTime: time }],
  });
});

it('leaves out what a definition lacks, and puts no blank in place of a value that it refuses', () => {
  const phase = { type: 'string', enum: ['', 'Up'] };
  const status = { type: 'object', required: ['phase'], properties: { phase } };
  expect(custom(status, { phase: 'Up', observedGeneration: 1 })).toEqual({ phase: 'Up' });
  expect(custom(status, { phase: 'Down' })).toBeUndefined();
});

it("keeps one item for each key of a definition's list", () => {
  const names = { type: 'array', 'x-kubernetes-list-type': 'set', items: { type: 'string' } };
  expect(custom({ type: 'object', properties: { names } }, { names: ['a', 'b', 'a'] })).toEqual({ names: ['a', 'b'] });
});
