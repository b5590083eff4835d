import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { TimeSlice } from '@umbra/runtime';
import type { FastifyReply } from 'fastify';
import type { Pass } from '../strategy.js';

/** How far a reader may fall behind before it is dropped. It can resume from the last event that it saw. */
const MAX_UNSENT_BYTES = 16 * 1024 * 1024;
/** How long a reader has to take what is left once its watch has ended. */
const LINGER_MS = 5_000;

/** The body of a watch: first a replay, at the reader's pace, then live events, at theirs. */
export class EventStream {
  readonly #response: ServerResponse;
  readonly #hold: Pass['hold'];
  #backlog: Buffer[] | undefined = [];
  #backlogBytes = 0;

  constructor(reply: FastifyReply, hold: Pass['hold']) {
    this.#hold = hold;
    this.#response = reply.hijack().raw;
    const headers = { ...reply.getHeaders(), 'content-type': 'application/json', 'cache-control': 'no-cache, private' };
    this.#response.writeHead(200, headers as OutgoingHttpHeaders).flushHeaders();
    this.#response.on('drain', () => this.#account());
  }

  get open(): boolean {
    return !this.#response.writableEnded && !this.#response.destroyed;
  }

  /** Resolves when the connection has let go of the response. */
  closed(): Promise<void> {
    return this.#response.destroyed
      ? Promise.resolve()
      : new Promise((resolve) => this.#response.once('close', resolve));
  }

  /** Sends `events`, and then whatever `send` was given meanwhile. Text is encoded only if the budget has room for it. */
  async replay(events: Iterable<Buffer | string>): Promise<void> {
    const slice = new TimeSlice();
    for (const event of events) {
      this.#account(event.length);
      if (!this.open) return;
      const isTaken = this.#response.write(typeof event === 'string' ? Buffer.from(event) : event);
      this.#account();
      if (!isTaken && this.open) await this.#drained();
      if (slice.isSpent) await slice.next();
    }
    const backlog = this.#backlog ?? [];
    this.#backlog = undefined;
    this.#backlogBytes = 0;
    for (const event of backlog) this.send(event);
  }

  send(event: Buffer): void {
    if (!this.open) return;
    if (this.#backlog) {
      this.#backlog.push(event);
      this.#backlogBytes += event.length;
    } else {
      this.#response.write(event);
    }
    this.#account();
  }

  end(): void {
    if (!this.open) return;
    const timer = setTimeout(() => this.#response.destroy(), LINGER_MS).unref();
    this.#response.once('close', () => clearTimeout(timer)).end();
  }

  /** A reader who is too far behind, on this watch or on all of theirs together, is dropped. */
  #account(aboutToSend = 0): void {
    const unsent = this.#backlogBytes + this.#response.writableLength + aboutToSend;
    try {
      // What is unsent is in memory both plain and encrypted.
      this.#hold?.(2 * unsent);
      if (unsent > MAX_UNSENT_BYTES) this.#response.destroy();
    } catch {
      this.#response.destroy();
    }
  }

  #drained(): Promise<void> {
    return new Promise((resolve) => {
      const done = (): void => {
        this.#response.off('drain', done).off('close', done);
        resolve();
      };
      this.#response.on('drain', done).on('close', done);
    });
  }
}
