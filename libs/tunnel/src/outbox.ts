import type { WebSocket } from 'ws';
import { FrameType, MAX_CHUNK_BYTES } from './frame.js';
import { Packet } from './packet.js';

/** Has frames to send, and is asked for one at a time. */
export interface Source {
  /** Adds one frame, if it can. It must call `Outbox.offer` again if it has more. */
  addFrame(packet: Packet): void;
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
  #signals: { type: number; id: number; payload: Buffer }[] = [];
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
  signal(type: number, id: number, payload: Buffer = Buffer.alloc(0)): void {
    if (this.#closed) return;
    this.#signals.push({ type, id, payload });
    this.#grow(payload.length + SIGNAL_OVERHEAD_BYTES);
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
  addFrame(packet: Packet): void {
    const message = this.#messages[0];
    if (!message) return;
    const piece = message.subarray(0, MAX_CHUNK_BYTES);
    const isLast = piece.length === message.length;
    if (isLast) this.#messages.shift();
    else this.#messages[0] = message.subarray(piece.length);
    this.#queuedBytes -= piece.length;
    if (this.#messages.length > 0) this.#sources.add(this);
    packet.add(isLast ? FrameType.Message : FrameType.MessagePart, 0, [piece]);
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
    while (this.#unsentBytes < MAX_UNSENT_BYTES && this.#hasWork()) {
      const { bytes, release } = this.#pack().seal();
      if (bytes.length === 0 || this.#closed) return;
      this.#unsentBytes += bytes.length;
      this.#socket.send(bytes, { binary: true, compress: false }, (error) => {
        if (!error) release();
        this.#sent(bytes.length);
      });
    }
  }

  #hasWork(): boolean {
    return this.#signals.length > 0 || this.#sources.size > 0;
  }

  #sent(bytes: number): void {
    this.#unsentBytes -= bytes;
    if (this.#hasWork()) this.#schedule();
    // Busy streams can keep the socket at its cap for good, and must not starve a sender of messages.
    if (this.#drain && (this.#hasRoom() || this.#messages.length === 0)) {
      this.#drain.resolve();
      this.#drain = undefined;
    }
  }

  #pack(): Packet {
    const packet = new Packet();
    while (!packet.isFull && this.#hasWork()) {
      const signal = this.#signals.shift();
      if (signal) {
        this.#queuedBytes -= signal.payload.length + SIGNAL_OVERHEAD_BYTES;
        packet.add(signal.type, signal.id, [signal.payload]);
        continue;
      }
      const [source] = this.#sources;
      if (source && this.#sources.delete(source)) source.addFrame(packet);
    }
    return packet;
  }
}
