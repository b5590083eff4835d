import { messageOf, type JsonObject } from '@umbra/kube';
import type { RawData, WebSocket } from 'ws';
import {
  decodeFrames,
  decodeHeader,
  decodeReason,
  encodeFrame,
  encodeHeader,
  encodeReason,
  FrameType,
  MAX_CHUNK_BYTES,
  MAX_MESSAGE_BYTES,
  type Frame,
} from './frame.js';
import { Outbox } from './outbox.js';
import { Stream, type TunnelStream } from './stream.js';

export interface TunnelOptions {
  side: 'hub' | 'agent';
  keepAliveMs: number;
  /** If this or `onStream` throws, the tunnel closes with the error as its reason. */
  onMessage(message: unknown): void;
  /** Chooses when a message is parsed and handed over. Only one ever waits: the next brings it forward. */
  defer?(deliver: () => void): void;
  /** Without it, streams that the peer opens are reset. */
  onStream?(stream: TunnelStream): void;
}

export const MAX_STREAMS = 2048;
const MAX_STREAM_ID = 2 ** 32 - 1;
const SILENT_KEEP_ALIVES = 3;
const GOODBYE_TIMEOUT_MS = 2000;

/** Ordered control messages and flow-controlled byte streams, over one WebSocket that is already open. */
export class Tunnel {
  /** Resolves to the reason, whichever side gave it. */
  readonly closed: Promise<string>;
  readonly #socket: WebSocket;
  readonly #options: TunnelOptions;
  readonly #outbox: Outbox;
  readonly #streams = new Map<number, Stream>();
  readonly #keepAlive: NodeJS.Timeout;
  #resolveClosed!: (reason: string) => void;
  #reason: string | undefined;
  #nextId: number;
  #lastPeerId = 0;
  #parts: Buffer[] = [];
  #undelivered: Buffer | undefined;
  #lastHeardAt = Date.now();
  #unansweredPings = 0;
  #wasPinged = false;

  constructor(socket: WebSocket, options: TunnelOptions) {
    this.#socket = socket;
    this.#options = options;
    this.#nextId = options.side === 'hub' ? 1 : 2;
    this.#outbox = new Outbox(socket, () => this.#cut('the peer is not reading what is sent to it'));
    this.closed = new Promise((resolve) => (this.#resolveClosed = resolve));
    this.#keepAlive = setInterval(() => this.#probe(), options.keepAliveMs).unref();
    const heard = (): void => this.#heard();
    socket.on('ping', heard).on('pong', heard);
    socket.on('ping', () => (this.#wasPinged = true));
    socket.on('message', (data, isBinary) => this.#receivePacket(data, isBinary));
    socket.on('error', (error) => this.#cut(error.message));
    socket.on('close', (code, reason) => this.#finish(reason.toString() || `the connection closed (code ${code})`));
    if (socket.readyState !== socket.OPEN) this.#cut('the connection is not open');
  }

  /** In epoch milliseconds. */
  get lastHeardAt(): number {
    return this.#lastHeardAt;
  }

  get streamCount(): number {
    return this.#streams.size;
  }

  /** A string is taken to be JSON already. A sender of much should await `drained`. Does nothing once closed. */
  send(message: object | string): void {
    const encoded = Buffer.from(typeof message === 'string' ? message : JSON.stringify(message));
    if (encoded.length > MAX_MESSAGE_BYTES) {
      throw new RangeError(`a control message is ${encoded.length} bytes, and the most is ${MAX_MESSAGE_BYTES}`);
    }
    this.#outbox.message(encoded);
  }

  /** Resolves when there is room to send more, or the tunnel has closed. */
  drained(): Promise<void> {
    return this.#outbox.drained();
  }

  /** If the tunnel is closed or full, the stream fails with `StreamReset`. */
  open(header: JsonObject): TunnelStream {
    const payload = encodeHeader(header);
    if (this.#nextId > MAX_STREAM_ID) this.close('the tunnel has used all its stream IDs');
    const refusal = this.#reason ?? this.#fullness();
    const id = this.#nextId;
    this.#nextId += 2;
    const stream = this.#attach(id, header, true);
    if (refusal === undefined) this.#outbox.signal(FrameType.Open, id, payload);
    else stream.abandon(refusal);
    return stream;
  }

  close(reason: string): void {
    if (this.#reason !== undefined) return;
    this.#finish(reason, encodeFrame(FrameType.Goodbye, 0, encodeReason(reason)));
    this.#socket.close(1000);
    setTimeout(() => this.#socket.terminate(), GOODBYE_TIMEOUT_MS).unref();
  }

  #cut(reason: string): void {
    this.#finish(reason);
    this.#socket.terminate();
  }

  #finish(reason: string, goodbye?: Buffer): void {
    if (this.#reason !== undefined) return;
    this.#reason = reason;
    clearInterval(this.#keepAlive);
    this.#outbox.close(goodbye);
    this.#parts = [];
    this.#undelivered = undefined;
    for (const stream of this.#streams.values()) stream.abandon(`the tunnel closed: ${reason}`);
    this.#resolveClosed(reason);
  }

  #heard(): void {
    this.#lastHeardAt = Date.now();
    this.#unansweredPings = 0;
  }

  /** Counts its own pings, not the clock, so a process that was paused does not blame its peers. */
  #probe(): void {
    if (++this.#unansweredPings > SILENT_KEEP_ALIVES) {
      this.#cut(`the peer was silent for ${SILENT_KEEP_ALIVES} keep-alives`);
    } else if (!this.#wasPinged) {
      // One side's pings tell both that the other is there, and a hub has thousands to send.
      this.#socket.ping();
    }
    this.#wasPinged = false;
  }

  #fullness(): string | undefined {
    return this.#streams.size < MAX_STREAMS ? undefined : `the tunnel already carries ${MAX_STREAMS} streams`;
  }

  #attach(id: number, header: JsonObject, openedHere: boolean): Stream {
    const stream = new Stream({
      id,
      header,
      openedHere,
      outbox: this.#outbox,
      onDetach: () => this.#streams.delete(id),
    });
    this.#streams.set(id, stream);
    return stream;
  }

  #receivePacket(packet: RawData, isBinary: boolean): void {
    this.#heard();
    this.#accepting(() => {
      if (!isBinary || !Buffer.isBuffer(packet)) throw new Error('a WebSocket message is not binary');
      for (const frame of decodeFrames(packet)) if (this.#reason === undefined) this.#receive(frame);
    });
  }

  #accepting(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.close(`the ${this.#options.side} could not accept a frame: ${messageOf(error)}`);
    }
  }

  #receive(frame: Frame): void {
    switch (frame.type) {
      case FrameType.MessagePart:
      case FrameType.Message:
        return this.#receiveMessage(frame);
      case FrameType.Open:
        return this.#accept(frame);
      case FrameType.Respond:
      case FrameType.Data:
      case FrameType.End:
      case FrameType.Reset:
      case FrameType.Credit:
        // Frames that crossed our own reset find no stream.
        return this.#streams.get(frame.id)?.receive(frame);
      case FrameType.Goodbye:
        return this.#cut(decodeReason(frame.payload));
      default:
        throw new Error(`frame type ${frame.type} is unknown`);
    }
  }

  #receiveMessage({ type, payload }: Frame): void {
    if (this.#parts.length * MAX_CHUNK_BYTES + payload.length > MAX_MESSAGE_BYTES) {
      throw new Error(`a control message is over ${MAX_MESSAGE_BYTES} bytes`);
    }
    if (type === FrameType.MessagePart) {
      if (payload.length !== MAX_CHUNK_BYTES) throw new Error('a piece of a control message has the wrong size');
      this.#parts.push(payload);
      return;
    }
    const whole = this.#parts.length === 0 ? payload : Buffer.concat([...this.#parts.splice(0), payload]);
    const wasWaiting = this.#undelivered !== undefined;
    this.#deliver();
    if (this.#reason !== undefined) return;
    this.#undelivered = whole;
    if (!this.#options.defer) this.#deliver();
    else if (!wasWaiting) this.#options.defer(() => this.#accepting(() => this.#deliver()));
  }

  #deliver(): void {
    const message = this.#undelivered;
    this.#undelivered = undefined;
    if (message) this.#options.onMessage(JSON.parse(message.toString()));
  }

  #accept({ id, payload }: Frame): void {
    if (id <= this.#lastPeerId || id % 2 === this.#nextId % 2)
      throw new Error(`stream ${id} is not the peer's to open`);
    this.#lastPeerId = id;
    const refusal = this.#options.onStream ? this.#fullness() : `the ${this.#options.side} accepts no streams`;
    if (refusal === undefined) this.#options.onStream?.(this.#attach(id, decodeHeader(payload), false));
    else this.#outbox.signal(FrameType.Reset, id, encodeReason(refusal));
  }
}
