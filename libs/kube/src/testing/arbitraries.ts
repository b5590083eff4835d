import fc from 'fast-check';
import { builtinKinds } from '../builtin/kinds.js';
import type { Kind } from '../kind.js';
import type { Json, JsonObject } from '../object.js';
import { StatusError } from '../status.js';

/** `SEED` and `RUNS` choose other inputs, and more. */
export const SEEDED = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 500) };

/** Documents over few keys, so that two of them overlap. */
export function objectsOver(keys: string[], leaves: fc.Arbitrary<Json>): fc.Arbitrary<JsonObject> {
  const { object } = fc.letrec<{ value: Json; object: JsonObject }>((tie) => ({
    value: fc.oneof({ maxDepth: 5 }, leaves, tie('object'), fc.array(tie('value'), { maxLength: 3 })),
    object: fc
      .array(fc.tuple(fc.constantFrom(...keys), tie('value')), { maxLength: 4 })
      .map((pairs) => Object.fromEntries(pairs)),
  }));
  return object;
}

export const scalar = fc.oneof(
  fc.constantFrom(null, true, false, 0.5),
  fc.integer(),
  fc.string({ unit: 'grapheme', maxLength: 5 }),
);
export const document = objectsOver(['a', 'b', '', 'a/b', '~', '__proto__', 'constructor'], scalar);

/** Passes if `action` returns, or refuses its input with a 4xx. Any other error would have been a 500. */
export function orRefusal(action: () => unknown): void {
  try {
    action();
  } catch (error) {
    if (!(error instanceof StatusError && error.code < 500)) throw error;
  }
}

export function builtin(name: string): Kind {
  const kind = builtinKinds().find(({ kind }) => kind === name);
  if (!kind) throw new Error(`${name} is not a built-in kind`);
  return kind;
}
