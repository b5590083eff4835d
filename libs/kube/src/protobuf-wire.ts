// protobufjs is CommonJS, so a bundle that imports this library could not shake it out. The wire format is this small.
import { MAX_VALUES, tooManyValues } from './json.js';
import { badRequest, type StatusError } from './status.js';

/** A varint, or the bytes of a field of any other wire type. */
export type WireValue = bigint | Buffer;

const [VARINT, FIXED64, DELIMITED, FIXED32] = [0, 1, 2, 5];

export const malformed = (cause: string): StatusError => badRequest(`malformed protobuf: ${cause}`);

/** One message's values, by field number and in order. */
export function readFields(bytes: Buffer): Map<number, WireValue[]> {
  const fields = new Map<number, WireValue[]>();
  let at = 0;

  const varint = (): bigint => {
    let value = 0n;
    for (let shift = 0n; shift < 70n; shift += 7n) {
      const byte = bytes[at++];
      if (byte === undefined) throw malformed('it ends inside a number');
      value |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw malformed('a number is longer than 10 bytes');
  };
  const take = (length: number): Buffer => {
    if (length > bytes.length - at) throw malformed(`a field of ${length} bytes runs past the end of its message`);
    return bytes.subarray(at, (at += length));
  };
  const valueOf = (wireType: number): WireValue => {
    if (wireType === VARINT) return varint();
    if (wireType === DELIMITED) return take(Number(varint()));
    if (wireType === FIXED64) return take(8);
    if (wireType === FIXED32) return take(4);
    throw malformed(`wire type ${wireType} is not supported`);
  };

  for (let count = 1; at < bytes.length; count++) {
    if (count > MAX_VALUES) throw tooManyValues();
    const tag = varint();
    const number = Number(tag >> 3n);
    if (number === 0) throw malformed('a field has the number 0');
    const value = valueOf(Number(tag & 7n));
    const values = fields.get(number);
    if (values) values.push(value);
    else fields.set(number, [value]);
  }
  return fields;
}
