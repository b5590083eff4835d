import { expect, it } from 'vitest';
import { chain, on } from './admission.js';

const write = { operation: 'update', object: { metadata: { name: 'a' } } };

it('hands each step the object as the steps before left it, and gathers what they add', async () => {
  const admit = chain(
    ({ object }) => ({ object: { ...object, spec: 1 } }),
    () => undefined,
    ({ object }) => ({ notes: { saw: object.spec } }),
  );
  expect(await admit(write)).toEqual({ object: { ...write.object, spec: 1 }, notes: { saw: 1 } });
});

it('runs a limited step only for its operations, and never for a subresource', async () => {
  const admit = chain(on(['update'], () => ({ notes: {} })));
  expect(await admit(write)).toEqual({ notes: {} });
  expect(await admit({ ...write, operation: 'delete' })).toEqual({});
  expect(await admit({ ...write, subresource: 'status' })).toEqual({});
});
