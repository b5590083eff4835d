import { WebSocket } from 'ws';
import { errorFromResponse } from './errors.js';
import type { Transport } from './transport.js';
import type { RequestOptions } from './types.js';
import { withQuery } from './wire.js';

/** Version 5 adds a way to close one channel, without which a command never sees the end of its input. */
export const CHANNELS_V5 = 'v5.channel.k8s.io';
export const CHANNELS_V4 = 'v4.channel.k8s.io';

const HANDSHAKE_TIMEOUT_MS = 60_000;
const MAX_SEND_BYTES = 256 * 1024;

/**
 * Opens Kubernetes' streaming protocol, in which each message's first byte says which channel it belongs to.
 * The socket is paused, so nothing is missed before the caller listens. Aborting cuts it at any time.
 */
export async function openChannels(
  transport: Transport,
  { path, query, headers, signal, timeoutMs = HANDSHAKE_TIMEOUT_MS }: RequestOptions,
  protocols: string[],
): Promise<WebSocket> {
  const credentials = await transport.endpoint.credentials();
  signal?.throwIfAborted();
  const socket = new WebSocket(transport.server.replace(/^http/, 'ws') + withQuery(path, query), protocols, {
    ...credentials.connection,
    headers: { ...credentials.headers, ...headers },
    handshakeTimeout: timeoutMs,
    perMessageDeflate: false,
    // Masks keep a web page from choosing the bytes that a proxy sees. Under TLS they would only double a copy's cost.
    generateMask: transport.server.startsWith('https:') ? (mask) => void mask.fill(0) : undefined,
  });
  const cut = (): void => socket.terminate();
  signal?.addEventListener('abort', cut);
  socket.on('close', () => signal?.removeEventListener('abort', cut));
  return new Promise((resolve, reject) => {
    socket.on('error', (error) => reject(transport.failure(error, signal)));
    socket.on('unexpected-response', (_request, response) => {
      void transport
        .read(response, signal)
        .then((body) => reject(errorFromResponse(response, body)), reject)
        .finally(cut);
    });
    socket.on('open', () => {
      socket.pause();
      resolve(socket);
    });
  });
}

/** Resolves once the socket has taken all of `data`. */
export async function sendOn(socket: WebSocket, channel: number, data: Uint8Array): Promise<void> {
  for (let start = 0; start < data.length; start += MAX_SEND_BYTES) {
    const message = Buffer.concat([Buffer.of(channel), data.subarray(start, start + MAX_SEND_BYTES)]);
    await new Promise<void>((resolve, reject) => socket.send(message, (error) => (error ? reject(error) : resolve())));
  }
}
