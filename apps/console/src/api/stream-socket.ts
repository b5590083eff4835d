import { CONSOLE, type StreamMessage, type StreamRequest } from '@umbra/api';
import { hasCode } from '@umbra/kube';
import { backoffMs, sleep } from '@umbra/runtime';
import { errorFromBody, openSocket } from './http.js';
import { Observable } from './observable.js';
import { readSession } from './session.js';

type Piece = Extract<StreamMessage, { id: number }>;

const BACKOFF = { firstMs: 250, maxMs: 3000 };
/** The server waits up to 5 s for the hub before it sends a heartbeat. */
const SILENCE_MS = CONSOLE.heartbeatMs + 8000;
const MAX_LINE_LENGTH = 16 * 1024 * 1024;
const LOST = 'the connection was lost';

/** The one socket that carries every watch and log. It reconnects until `signal` aborts, or the session ends. */
export class StreamSocket {
  /** Why the hub cannot be heard, while it cannot. */
  readonly trouble = new Observable<string | undefined>(undefined);
  readonly #receivers = new Map<number, (piece: Piece) => void>();
  readonly #onSignedOut: (reason: string) => void;
  /** Gives nothing if that attempt to connect fails. */
  #socket: Promise<WebSocket | undefined> = Promise.resolve(undefined);
  #nextId = 0;

  constructor(signal: AbortSignal, onSignedOut: (reason: string) => void) {
    this.#onSignedOut = onSignedOut;
    void this.#run(signal);
  }

  /** The lines of a GET's reply, in the batches in which they arrive. */
  async *lines(path: string, signal?: AbortSignal): AsyncGenerator<string[]> {
    let [status, partial] = [200, ''];
    for await (const piece of this.#pieces(path, signal)) {
      if (piece.type === 'head') status = piece.status;
      if (piece.type !== 'data') continue;
      partial += piece.text;
      if (partial.length > MAX_LINE_LENGTH) throw new RangeError(`a line is over ${MAX_LINE_LENGTH} characters`);
      if (status >= 300 || !piece.text.includes('\n')) continue;
      const lines = partial.split('\n');
      partial = lines.pop() ?? '';
      yield lines;
    }
    if (status >= 300) throw errorFromBody(status, partial);
    if (partial !== '') yield [partial];
  }

  async *#pieces(path: string, signal: AbortSignal | undefined): AsyncGenerator<Piece> {
    const socket = await this.#socket;
    if (socket?.readyState !== WebSocket.OPEN) throw new Error(LOST);
    const id = this.#nextId++;
    const send = (request: StreamRequest): void =>
      void (socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(request)));
    const queue: Piece[] = [];
    let wake = (): void => undefined;
    const onAbort = (): void => wake();
    this.#receivers.set(id, (piece) => {
      queue.push(piece);
      wake();
    });
    signal?.addEventListener('abort', onAbort);
    try {
      send({ id, path });
      for (;;) {
        signal?.throwIfAborted();
        const piece = queue.shift();
        if (!piece) await new Promise<void>((resolve) => (wake = resolve));
        else if (piece.type !== 'end') yield piece;
        else if (piece.error) throw new Error(piece.error);
        else return;
      }
    } finally {
      signal?.removeEventListener('abort', onAbort);
      this.#receivers.delete(id);
      send({ id });
    }
  }

  async #run(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; failures++) {
      if (await this.#connect(signal)) failures = 0;
      for (const [id, receive] of this.#receivers) receive({ type: 'end', id, error: LOST });
      if (signal.aborted) return;
      this.trouble.set(LOST);
      // A browser does not say why a socket was refused.
      await readSession().catch((error: unknown) => hasCode(error, 401) && this.#onSignedOut(error.message));
      await sleep(backoffMs(BACKOFF, failures), signal);
    }
  }

  /** Resolves when the socket has ended, to whether it was ever heard from. */
  async #connect(signal: AbortSignal): Promise<boolean> {
    const socket = openSocket(CONSOLE.streams, [CONSOLE.streamsProtocol]);
    const opened = Promise.withResolvers<WebSocket | undefined>();
    const ended = Promise.withResolvers<undefined>();
    const end = (): void => ended.resolve(undefined);
    let wasHeard = false;
    let silence = setTimeout(end, SILENCE_MS);
    this.#socket = opened.promise;
    socket.onopen = () => opened.resolve(socket);
    socket.onclose = end;
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      wasHeard = true;
      clearTimeout(silence);
      silence = setTimeout(end, SILENCE_MS);
      const message = JSON.parse(data) as StreamMessage;
      if (message.type === 'heartbeat') this.trouble.set(message.error);
      else if (message.type === 'signedOut') this.#onSignedOut(message.reason);
      else this.#receivers.get(message.id)?.(message);
    };
    signal.addEventListener('abort', end);
    await ended.promise;
    signal.removeEventListener('abort', end);
    clearTimeout(silence);
    opened.resolve(undefined);
    socket.onmessage = null;
    socket.close();
    return wasHeard;
  }
}
