import fc from 'fast-check';
import { expect, it } from 'vitest';
import { decodeFrames, encodeFrame, type Frame } from './frame.js';

const frame = fc.record({
  type: fc.nat(255),
  id: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
  payload: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
});
const encode = (frames: Frame[]): Buffer =>
  Buffer.concat(frames.map(({ type, id, payload }) => encodeFrame(type, id, payload)));

it('reads back any frames that share a packet', () => {
  fc.assert(
    fc.property(fc.array(frame), (frames) => void expect(decodeFrames(encode(frames))).toEqual(frames)),
    { seed: 1 },
  );
});

it('refuses a packet that ends inside a frame', () => {
  fc.assert(
    fc.property(fc.array(frame), frame, fc.nat(), (whole, last, cut) => {
      const tail = encode([last]);
      const packet = Buffer.concat([encode(whole), tail.subarray(0, 1 + (cut % (tail.length - 1)))]);
      expect(() => decodeFrames(packet)).toThrow('cut short');
    }),
    { seed: 1 },
  );
});
