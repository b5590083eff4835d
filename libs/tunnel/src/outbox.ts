import type { WebSocket } from 'ws';
import { encodeFrame, FrameType, MAX_CHUNK_BYTES } from './frame.js';

/** Has frames to send, and is asked for one at a time. */
export interface Source {
  /** It must call `Outbox.offer` again if it has more. */
  nextFrame(): Buffer | undefined;
}

/** The most that is handed to the socket and not yet taken by the kernel. */
const MAX_UNSENT_BYTES = 256 * 1024;
/** Streams wait for their turn, but messages and signals cannot be made to. A peer this far behind is cut. */
const MAX_QUEUED_BYTES = 64 * 1024 * 1024;
const SIGNAL_OVERHEAD_BYTES = 128;

/**
 * Decides what is sent next: signals first, then a frame from each source in turn, while the socket is under its cap.
 * All that one turn of the event loop produces shares a WebSocket message, and so one system call.
 */
export class Outbox implements Source {
  readonly #socket: WebSocket;
  readonly #onOverflow: () => void;
  readonly #sources = new Set<Source>();
  #signals: Buffer[] = [];
  #messages: Buffer[] = [];
  #queuedBytes = 0;
  #unsentBytes = 0;
  #scheduled = false;
  #closed = false;
  #drain: { promise: Promise<void>; resolve: () => void } | undefined;

  constructor(socket: WebSocket, onOverflow: () => void) {
    this.#socket = socket;
    this.#onOverflow = onOverflow;
  }

  /** Sends a small frame ahead of all data that is still waiting. */
  signal(type: number, id: number, payload?: Buffer): void {
    if (this.#closed) return;
    const frame = encodeFrame(type, id, payload);
    this.#signals.push(frame);
    this.#grow(frame.length + SIGNAL_OVERHEAD_BYTES);
    this.#schedule();
  }

  message(message: Buffer): void {
    if (this.#closed) return;
    this.#messages.push(message);
    this.offer(this);
    this.#grow(message.length);
  }

  offer(source: Source): void {
    if (this.#closed) return;
    this.#sources.add(source);
    this.#schedule();
  }

  /** Control messages take their turn as one more source, so a large one holds no stream up. */
  nextFrame(): Buffer | undefined {
    const message = this.#messages[0];
    if (!message) return undefined;
    const piece = message.subarray(0, MAX_CHUNK_BYTES);
    const isLast = piece.length === message.length;
    if (isLast) this.#messages.shift();
    else this.#messages[0] = message.subarray(piece.length);
    this.#queuedBytes -= piece.length;
    if (this.#messages.length > 0) this.#sources.add(this);
    return encodeFrame(isLast ? FrameType.Message : FrameType.MessagePart, 0, piece);
  }

  drained(): Promise<void> {
    if (this.#closed || this.#hasRoom()) return Promise.resolve();
    if (!this.#drain) {
      let resolve!: () => void;
      const promise = new Promise<void>((settle) => (resolve = settle));
      this.#drain = { promise, resolve };
    }
    return this.#drain.promise;
  }

  /** Sends what fits under the cap, then `lastFrame`, and drops the rest. */
  close(lastFrame?: Buffer): void {
    if (lastFrame && this.#socket.readyState === this.#socket.OPEN) {
      this.#flush();
      this.#socket.send(lastFrame);
    }
    this.#closed = true;
    this.#signals = [];
    this.#messages = [];
    this.#sources.clear();
    this.#drain?.resolve();
  }

  #hasRoom(): boolean {
    return this.#queuedBytes + this.#unsentBytes < MAX_UNSENT_BYTES;
  }

  #grow(bytes: number): void {
    this.#queuedBytes += bytes;
    if (this.#queuedBytes > MAX_QUEUED_BYTES) this.#onOverflow();
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#flush();
      this.#scheduled = false;
    });
  }

  #flush(): void {
    while (this.#unsentBytes < MAX_UNSENT_BYTES) {
      const packet = this.#pack();
      if (!packet || this.#closed) return;
      const bytes = packet.length;
      this.#unsentBytes += bytes;
      this.#socket.send(packet, { binary: true, compress: false }, () => this.#sent(bytes));
    }
  }

  #sent(bytes: number): void {
    this.#unsentBytes -= bytes;
    if (this.#signals.length > 0 || this.#sources.size > 0) this.#schedule();
    // Busy streams can keep the socket at its cap for good, and must not starve a sender of messages.
    if (this.#drain && (this.#hasRoom() || this.#messages.length === 0)) {
      this.#drain.resolve();
      this.#drain = undefined;
    }
  }

  #pack(): Buffer | undefined {
    const frames: Buffer[] = [];
    let bytes = 0;
    while (bytes < MAX_CHUNK_BYTES) {
      const frame = this.#takeSignal() ?? this.#takeFromSources();
      if (!frame) break;
      frames.push(frame);
      bytes += frame.length;
    }
    return frames.length > 1 ? Buffer.concat(frames, bytes) : frames[0];
  }

  #takeSignal(): Buffer | undefined {
    const frame = this.#signals.shift();
    if (frame) this.#queuedBytes -= frame.length + SIGNAL_OVERHEAD_BYTES;
    return frame;
  }

  #takeFromSources(): Buffer | undefined {
    for (const source of this.#sources) {
      this.#sources.delete(source);
      const frame = source.nextFrame();
      if (frame) return frame;
    }
    return undefined;
  }
}
