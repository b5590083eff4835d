import { setMaxListeners } from 'node:events';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { StatusError } from '@umbra/kube';
import { parseServer, type Endpoint } from './endpoint.js';
import { ConnectionError, errorFromResponse, errorFromStatus, parseOrUndefined } from './errors.js';
import { linesOf } from './lines.js';
import type { OpenOptions, RequestOptions } from './types.js';
import { withQuery, type Wire, type WireEvent, type WireLine } from './wire.js';

const DEFAULT_TIMEOUT_MS = 60_000;
const MAX_THROTTLED_ATTEMPTS = 10;
const MAX_RETRY_AFTER_SECONDS = 30;
const MAX_BODY_BYTES = 256 * 1024 * 1024;

/** HTTP to one server, under one path prefix: credentials, retries and typed errors. */
export class Transport implements Wire {
  /** The server's URL, with any path prefix and with no final slash. */
  readonly server: string;
  readonly endpoint: Endpoint;
  readonly #closing: AbortController;
  readonly #address: { hostname: string; port: string };
  readonly #prefix: string;
  readonly #request: typeof https.request;

  constructor(endpoint: Endpoint, server = endpoint.server, closing = new AbortController()) {
    const url = parseServer(server);
    this.endpoint = endpoint;
    this.#closing = closing;
    this.#prefix = url.pathname.replace(/\/+$/, '');
    this.#address = { hostname: url.hostname.replace(/^\[|\]$/g, ''), port: url.port };
    this.#request = url.protocol === 'https:' ? https.request : http.request;
    this.server = url.origin + this.#prefix;
  }

  get namespace(): string | undefined {
    return this.endpoint.namespace;
  }

  get closed(): boolean {
    return this.#closing.signal.aborted;
  }

  /** Shares this one's connections, and closes with it. */
  under(prefix: string): Transport {
    return new Transport(this.endpoint, this.server + prefix, this.#closing);
  }

  close(): void {
    this.#closing.abort(new ConnectionError(this.server, new Error('the client is closed')));
    this.endpoint.close();
  }

  /** One signal often covers many calls at once, which Node would report as a leak. */
  share(signal: AbortSignal): void {
    setMaxListeners(0, signal);
  }

  async open({ method, path, headers, signal }: OpenOptions): Promise<ClientRequest> {
    const credentials = await this.endpoint.credentials();
    this.#closing.signal.throwIfAborted();
    signal?.throwIfAborted();
    if (signal) this.share(signal);
    const sent: http.OutgoingHttpHeaders = {};
    for (const [name, value] of Object.entries(headers ?? {})) if (value !== undefined) sent[name] = value;
    return this.#request({
      ...this.#address,
      ...credentials.connection,
      method,
      path: this.#prefix + path,
      headers: { ...credentials.headers, ...sent },
      signal,
    });
  }

  async text(options: RequestOptions): Promise<string> {
    const response = await this.stream({ ...options, timeoutMs: options.timeoutMs ?? DEFAULT_TIMEOUT_MS });
    return this.read(response, options.signal);
  }

  async json<T>(options: RequestOptions): Promise<T> {
    const text = await this.text(options);
    const parsed = parseOrUndefined(text);
    if (parsed === undefined && text !== '') {
      const start = JSON.stringify(text.slice(0, 80));
      throw new StatusError(502, 'BadGateway', `${this.server}${options.path} did not answer in JSON, but ${start}`);
    }
    return parsed as T;
  }

  async *events(options: RequestOptions): AsyncGenerator<WireEvent> {
    const response = await this.stream(options);
    try {
      for await (const line of linesOf(response)) {
        if (line === '') continue;
        const event = JSON.parse(line) as WireLine;
        if (event.type === 'ERROR') throw errorFromStatus(event.object);
        yield event;
      }
    } catch (error) {
      throw error instanceof StatusError ? error : this.failure(error, options.signal);
    }
  }

  /** A successful response, with its body unread. */
  async stream(options: RequestOptions): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      const response = await this.#send(options);
      const { statusCode = 500 } = response;
      if (statusCode >= 200 && statusCode < 300) return response;
      const error = errorFromResponse(response, await this.read(response, options.signal));
      if (statusCode === 401 && attempt === 1 && this.endpoint.invalidate()) continue;
      // An eviction that a disruption budget forbids is a 429 too, but it is an answer, and waiting may never change it.
      const isThrottled =
        statusCode === 429 && !error.details?.causes?.some(({ reason }) => reason === 'DisruptionBudget');
      if (!isThrottled || attempt === MAX_THROTTLED_ATTEMPTS) throw error;
      const seconds = Number(response.headers['retry-after']) || error.details?.retryAfterSeconds || 1;
      const delayMs = Math.min(seconds, MAX_RETRY_AFTER_SECONDS) * 1000 * (1 + Math.random() / 4);
      await sleep(delayMs, undefined, { signal: options.signal }).catch(() => options.signal?.throwIfAborted());
    }
  }

  read(response: IncomingMessage, signal: AbortSignal | undefined): Promise<string> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      response.on('data', (chunk: Buffer) => {
        chunks.push(chunk);
        bytes += chunk.length;
        if (bytes > MAX_BODY_BYTES) response.destroy(new Error(`the answer is over ${MAX_BODY_BYTES} bytes`));
      });
      response.on('end', () => resolve(Buffer.concat(chunks, bytes).toString()));
      response.on('error', (error) => reject(this.failure(error, signal)));
    });
  }

  /** What to throw for a broken connection: the caller's own reason, if it was the caller who broke it. */
  failure(cause: unknown, signal: AbortSignal | undefined): Error {
    return signal?.aborted ? (signal.reason as Error) : new ConnectionError(this.server, cause);
  }

  async #send(options: RequestOptions): Promise<IncomingMessage> {
    const { method = 'GET', body, signal, timeoutMs } = options;
    const payload =
      body === undefined || typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body);
    const headers = {
      accept: 'application/json, */*',
      'user-agent': 'umbra',
      ...(payload !== undefined && {
        'content-type': 'application/json',
        'content-length': Buffer.byteLength(payload),
      }),
      ...options.headers,
    };
    for (;;) {
      const request = await this.open({ method, path: withQuery(options.path, options.query), headers, signal });
      try {
        return await exchange(request, payload, timeoutMs);
      } catch (error) {
        // The server may close an idle connection just as it is reused. Only a read is safe to send again.
        const wasStale = request.reusedSocket && (error as NodeJS.ErrnoException).code === 'ECONNRESET';
        if (!wasStale || method !== 'GET') throw this.failure(error, signal);
      }
    }
  }
}

function exchange(request: ClientRequest, payload?: string | Uint8Array, timeoutMs?: number): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let answer: IncomingMessage | undefined;
    const giveUp = (): void => {
      (answer ?? request).destroy(Object.assign(new Error(`no answer for ${timeoutMs} ms`), { code: 'ETIMEDOUT' }));
    };
    // A request's own timeout starts only once it is connected, so connecting needs a timer too.
    const timer = timeoutMs ? setTimeout(giveUp, timeoutMs) : undefined;
    request.on('error', (error) => {
      clearTimeout(timer);
      reject(error);
    });
    request.on('response', (response) => {
      clearTimeout(timer);
      answer = response;
      if (timeoutMs) request.setTimeout(timeoutMs, giveUp);
      resolve(response);
    });
    request.end(payload);
  });
}
