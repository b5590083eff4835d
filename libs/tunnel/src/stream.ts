import { Duplex } from 'node:stream';
import type { JsonObject } from '@umbra/kube';
import {
  decodeHeader,
  decodeReason,
  encodeHeader,
  encodeReason,
  FrameType,
  MAX_CHUNK_BYTES,
  WINDOW_BYTES,
  type Frame,
} from './frame.js';
import type { Outbox, Source } from './outbox.js';
import type { Packet } from './packet.js';
import { noteCarried } from './spent-buffers.js';

/** The other side abandoned the stream, or the tunnel under it closed. */
export class StreamReset extends Error {
  override readonly name = 'StreamReset';
}

/** `end()` closes one direction, and `destroy()` resets both. */
export interface TunnelStream extends Duplex {
  /** What the opener said about it. */
  readonly header: JsonObject;
  /** For the opener: what the other side passed to `respond`. Rejects if the stream ends without it. */
  readonly response: Promise<JsonObject>;
  /** Answers the opener, at most once and before any data. */
  respond(head: JsonObject): void;
}

export interface StreamOptions {
  id: number;
  header: JsonObject;
  openedHere: boolean;
  outbox: Outbox;
  /** Called once, when nothing more will be sent or accepted. */
  onDetach(): void;
}

/** Credit goes back in lumps, so a short exchange needs no such frame at all. */
const CREDIT_BATCH_BYTES = WINDOW_BYTES / 4;

const ignore = (): void => undefined;

export class Stream extends Duplex implements TunnelStream, Source {
  readonly header: JsonObject;
  readonly response: Promise<JsonObject>;
  readonly #options: StreamOptions;
  #awaiting: { resolve(head: JsonObject): void; reject(error: Error): void } | undefined;
  #writing: { rest: Buffer[]; done(): void } | undefined;
  #credit = WINDOW_BYTES;
  /** Bytes received for which the peer has not been given credit again. */
  #owed = 0;
  #responded = false;
  #endSent = false;
  #endReceived = false;
  #attached = true;

  constructor(options: StreamOptions) {
    // TLS hands over 16 KiB at a time. With room for no more, each piece would cost a frame and a turn of the event loop.
    super({ writableHighWaterMark: 2 * MAX_CHUNK_BYTES });
    this.#options = options;
    this.header = options.header;
    this.response = new Promise((resolve, reject) => (this.#awaiting = { resolve, reject }));
    // The peer can reset a stream before its owner listens, and that must not end the process.
    this.response.catch(ignore);
    this.on('error', ignore);
  }

  respond(head: JsonObject): void {
    if (this.#options.openedHere || this.#responded) throw new Error('only the accepting side responds, and only once');
    const payload = encodeHeader(head);
    this.#responded = true;
    this.#signal(FrameType.Respond, payload);
    this.#settle(head);
  }

  /** Throws if the peer broke the protocol. */
  receive({ type, payload }: Frame): void {
    switch (type) {
      case FrameType.Respond:
        if (!this.#options.openedHere || !this.#awaiting) throw new Error('a stream got a response it did not await');
        return this.#settle(decodeHeader(payload));
      case FrameType.Data:
        return this.#receiveData(payload);
      case FrameType.End:
        return this.#receiveEnd();
      case FrameType.Credit:
        this.#credit += payload.length === 4 ? payload.readUInt32BE(0) : Infinity;
        if (this.#credit > WINDOW_BYTES) throw new Error('a stream was given more credit than it had used');
        if (this.#writing) this.#options.outbox.offer(this);
        return;
      default:
        return this.abandon(decodeReason(payload));
    }
  }

  /** The peer is gone, so it is told nothing. */
  abandon(reason: string): void {
    this.#detach();
    if (!this.#options.openedHere || !this.#endReceived || this.readableEnded) {
      this.destroy(new StreamReset(reason));
      return;
    }
    // An answer that arrived whole is still delivered, as when a server refuses an upload and stops reading it.
    this.once('end', () => this.destroy());
    this.#finishWrite();
  }

  addFrame(packet: Packet): void {
    const rest = this.#writing?.rest;
    if (!rest || this.#credit === 0) return;
    const pieces: Buffer[] = [];
    for (let room = Math.min(this.#credit, MAX_CHUNK_BYTES); room > 0 && rest[0];) {
      const piece = rest[0].subarray(0, room);
      if (piece.length === rest[0].length) rest.shift();
      else rest[0] = rest[0].subarray(room);
      pieces.push(piece);
      room -= piece.length;
      this.#credit -= piece.length;
      noteCarried(piece.length);
    }
    packet.add(FrameType.Data, this.#options.id, pieces);
    if (rest.length > 0) this.#options.outbox.offer(this);
    else this.#finishWrite();
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    const rest = chunks.map(({ chunk }) => chunk).filter(({ length }) => length > 0);
    if (!this.#attached || rest.length === 0) return done();
    this.#writing = { rest, done };
    this.#options.outbox.offer(this);
  }

  override _final(done: () => void): void {
    this.#signal(FrameType.End);
    this.#endSent = true;
    if (this.#endReceived) this.#detach();
    done();
  }

  override _read(): void {
    if (this.#owed < CREDIT_BATCH_BYTES) return;
    const payload = Buffer.allocUnsafe(4);
    payload.writeUInt32BE(this.#owed);
    this.#owed = 0;
    this.#signal(FrameType.Credit, payload);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    if (this.#attached)
      this.#signal(FrameType.Reset, encodeReason(error?.message ?? 'the other side closed the stream'));
    this.#detach();
    this.#finishWrite();
    this.#awaiting?.reject(error ?? new StreamReset('the stream was closed before its response'));
    done(error);
  }

  #receiveData(payload: Buffer): void {
    if (this.#endReceived) throw new Error('a stream got data after its end');
    this.#owed += payload.length;
    if (this.#owed > WINDOW_BYTES) throw new Error('a stream got more data than it gave credit for');
    noteCarried(payload.length);
    // A small slice would keep its whole packet in memory for as long as the reader stalls.
    this.push(payload.length * 4 < payload.buffer.byteLength ? Buffer.from(payload) : payload);
  }

  #receiveEnd(): void {
    if (this.#endReceived) throw new Error('a stream was ended twice');
    this.#endReceived = true;
    if (this.#options.openedHere) this.#awaiting?.reject(new StreamReset('the stream ended with no response'));
    if (this.#endSent) this.#detach();
    this.push(null);
  }

  #settle(head: JsonObject): void {
    this.#awaiting?.resolve(head);
    this.#awaiting = undefined;
  }

  #finishWrite(): void {
    const writing = this.#writing;
    this.#writing = undefined;
    writing?.done();
  }

  #signal(type: number, payload?: Buffer): void {
    if (this.#attached) this.#options.outbox.signal(type, this.#options.id, payload);
  }

  #detach(): void {
    if (!this.#attached) return;
    this.#attached = false;
    this.#options.onDetach();
  }
}
