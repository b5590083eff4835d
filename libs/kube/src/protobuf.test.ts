import fc from 'fast-check';
import { expect, it } from 'vitest';
import { builtinSchema, SCHEMA_PROPS } from './builtin/table.js';
import { decodeProtobuf, openProtobuf } from './protobuf.js';
import type { Schema } from './schema.js';
import { builtin, orRefusal, SEEDED } from './testing/arbitraries.js';

function varint(value: bigint): number[] {
  const rest = BigInt.asUintN(64, value) >> 7n;
  const low = Number(value & 0x7fn);
  return rest === 0n ? [low] : [low | 0x80, ...varint(rest)];
}

function field(number: number, ...parts: (bigint | string | number[])[]): number[] {
  if (typeof parts[0] === 'bigint') return [...varint(BigInt(number << 3)), ...varint(parts[0])];
  const bytes = parts.flatMap((part) => (typeof part === 'string' ? [...Buffer.from(part)] : (part as number[])));
  return [...varint(BigInt((number << 3) | 2)), ...varint(BigInt(bytes.length)), ...bytes];
}

function decode(schema: Schema, ...fields: number[][]) {
  const envelope = [...Buffer.from('k8s\0'), ...field(1, field(1, 'v1'), field(2, 'Any')), ...field(2, ...fields)];
  return decodeProtobuf(openProtobuf(Buffer.from(envelope)), schema);
}

it("leaves out the zero values that Go's JSON would, and keeps those behind a pointer", () => {
  const metadata = field(1, field(1, 'a'), field(2, ''), field(7, 0n), field(8));
  const object = decode(builtin('Deployment').schema, metadata, field(2, field(1, 0n), field(5, 0n)));
  expect(object).toEqual({ apiVersion: 'v1', kind: 'Any', metadata: { name: 'a' }, spec: { replicas: 0 } });
});

it('reads a negative integer, and refuses one that it cannot keep exactly', () => {
  const { schema } = builtin('Pod');
  expect(decode(schema, field(2, field(4, -1n))).spec).toEqual({ terminationGracePeriodSeconds: -1 });
  expect(() => decode(schema, field(2, field(4, 2n ** 60n)))).toThrow(
    /^spec\.terminationGracePeriodSeconds: an integer beyond/,
  );
});

it('refuses a schema nested beyond the limit', () => {
  const nested = Array.from({ length: 200 }).reduce<number[]>((inner) => field(28, inner), []);
  expect(() => decode(builtinSchema(SCHEMA_PROPS), nested)).toThrow(/nested more than 100/);
});

it.each(['Pod', 'Event', 'Secret', 'CustomResourceDefinition'])('decodes or refuses any message as a %s', (name) => {
  const number = fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 0, max: 30 }));
  const { message } = fc.letrec<{ message: number[]; member: number[] }>((tie) => ({
    message: fc.array(tie('member'), { maxLength: 3 }).map((members) => members.flat()),
    member: fc.oneof(
      { maxDepth: 6 },
      fc.tuple(number, fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n })).map(([at, value]) => field(at, value)),
      fc.array(fc.nat(255), { maxLength: 4 }),
      { weight: 8, arbitrary: fc.tuple(number, tie('message')).map(([at, inner]) => field(at, inner)) },
    ),
  }));
  fc.assert(
    fc.property(message, (bytes) => orRefusal(() => decode(builtin(name).schema, bytes))),
    SEEDED,
  );
});
