import { isJsonObject, type JsonObject } from '@umbra/kube';

/**
 * A WebSocket message holds one or more frames: a type (1 byte), a stream ID (4), a payload length (4), the payload.
 * The hub opens odd streams and the agent even ones. Frames that belong to no stream have ID 0.
 */
export const FrameType = {
  /** A piece of a control message, with more to come. */
  MessagePart: 1,
  /** The last piece of a control message, which is JSON. */
  Message: 2,
  /** A new stream, with its JSON header. */
  Open: 3,
  /** The JSON head of the answer to `Open`. */
  Respond: 4,
  /** Bytes, for which the sender had credit. */
  Data: 5,
  /** The sender has no more data, and may still receive. */
  End: 6,
  /** The stream is abandoned in both directions, for the reason given. */
  Reset: 7,
  /** The receiver has room for this many more bytes, as a 32-bit number. */
  Credit: 8,
  /** The tunnel is closing, for the reason given. */
  Goodbye: 9,
} as const;

export interface Frame {
  type: number;
  id: number;
  payload: Buffer;
}

export const MAX_MESSAGE_BYTES = 8 * 1024 * 1024;
/** The most in one `Data` frame or piece of a message, and so the longest that one sender keeps the others waiting. */
export const MAX_CHUNK_BYTES = 64 * 1024;
const MAX_HEADER_BYTES = 256 * 1024;
/** The credit that each direction of a stream starts with. */
export const WINDOW_BYTES = 256 * 1024;
/** No WebSocket message is larger, so this suits `ws`'s `maxPayload`. */
export const MAX_PACKET_BYTES = 512 * 1024;

const PREFIX_BYTES = 9;
const MAX_REASON_LENGTH = 1024;
const EMPTY = Buffer.alloc(0);

/** Writes a frame whose payload is `pieces` into `target`, and gives the offset after it. */
export function writeFrame(
  target: Buffer,
  start: number,
  frame: { type: number; id: number; pieces: Buffer[] },
): number {
  const end = frame.pieces.reduce((offset, piece) => offset + piece.copy(target, offset), start + PREFIX_BYTES);
  target.writeUInt8(frame.type, start);
  target.writeUInt32BE(frame.id, start + 1);
  target.writeUInt32BE(end - start - PREFIX_BYTES, start + 5);
  return end;
}

export function encodeFrame(type: number, id: number, payload: Buffer = EMPTY): Buffer {
  const frame = Buffer.allocUnsafe(PREFIX_BYTES + payload.length);
  writeFrame(frame, 0, { type, id, pieces: [payload] });
  return frame;
}

export function decodeFrames(packet: Buffer): Frame[] {
  const frames: Frame[] = [];
  for (let start = 0; start < packet.length;) {
    const body = start + PREFIX_BYTES;
    const end = body > packet.length ? Infinity : body + packet.readUInt32BE(start + 5);
    if (end > packet.length) throw new Error('a frame is cut short');
    frames.push({
      type: packet.readUInt8(start),
      id: packet.readUInt32BE(start + 1),
      payload: packet.subarray(body, end),
    });
    start = end;
  }
  return frames;
}

export function encodeHeader(header: JsonObject): Buffer {
  const payload = Buffer.from(JSON.stringify(header));
  if (payload.length > MAX_HEADER_BYTES) {
    throw new RangeError(`a stream's header is ${payload.length} bytes, and the most is ${MAX_HEADER_BYTES}`);
  }
  return payload;
}

export function decodeHeader(payload: Buffer): JsonObject {
  if (payload.length > MAX_HEADER_BYTES) throw new Error(`a stream's header is over ${MAX_HEADER_BYTES} bytes`);
  const header: unknown = JSON.parse(payload.toString());
  if (!isJsonObject(header)) throw new Error("a stream's header is not a JSON object");
  return header;
}

export function encodeReason(reason: string): Buffer {
  return Buffer.from(reason.slice(0, MAX_REASON_LENGTH));
}

export function decodeReason(payload: Buffer): string {
  return payload.toString().slice(0, MAX_REASON_LENGTH);
}
