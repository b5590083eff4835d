import { MAX_CHUNK_BYTES, MAX_PACKET_BYTES, writeFrame } from './frame.js';

const MAX_SPARE_BUFFERS = 8;
/** Packets reuse these. V8 collects its whole heap after every so many bytes of new buffers, which slows a copy. */
const spareBuffers: Buffer[] = [];

/** One WebSocket message while frames are added to it. They are copied, so their owner may reuse them at once. */
export class Packet {
  readonly #buffer = spareBuffers.pop() ?? Buffer.allocUnsafeSlow(MAX_PACKET_BYTES);
  #length = 0;

  /** Until then, there is room for the largest frame. */
  get isFull(): boolean {
    return this.#length >= MAX_CHUNK_BYTES;
  }

  add(type: number, id: number, pieces: Buffer[]): void {
    this.#length = writeFrame(this.#buffer, this.#length, { type, id, pieces });
  }

  /** Ends the packet. Call `release` once the socket has written `bytes`. */
  seal(): { bytes: Buffer; release: () => void } {
    const bytes = this.#buffer.subarray(0, this.#length);
    const release = (): void => {
      if (spareBuffers.length < MAX_SPARE_BUFFERS) spareBuffers.push(this.#buffer);
    };
    if (this.#length >= MAX_CHUNK_BYTES / 2) return { bytes, release };
    // A small packet must not hold a large buffer for as long as the peer stalls.
    const copy = Buffer.from(bytes);
    release();
    return { bytes: copy, release: () => undefined };
  }
}
