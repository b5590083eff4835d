import type { IncomingMessage } from 'node:http';
import type { SecureContext } from 'node:tls';
import { PATH, PROTOCOL } from '@umbra/api';
import { StatusError } from '@umbra/kube';
import { backoffMs } from '@umbra/runtime';
import { MAX_PACKET_BYTES } from '@umbra/tunnel';
import { WebSocket } from 'ws';
import type { Route } from './route.js';

const HANDSHAKE_TIMEOUT_MS = 15_000;
const RECONNECT_BACKOFF = { firstMs: 250, maxMs: 5000 };
const MAX_REFUSAL_BYTES = 4096;

async function refusalOf(response: IncomingMessage): Promise<StatusError> {
  let text = '';
  for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>)
    if ((text += chunk).length > MAX_REFUSAL_BYTES) break;
  let message = `it answered ${response.statusCode}`;
  try {
    message = String((JSON.parse(text) as { message: unknown }).message);
  } catch {
    // A load balancer's page says nothing that the code does not.
  }
  return new StatusError(response.statusCode ?? 500, 'Refused', message);
}

/**
 * Opens the one WebSocket to the hub. A refusal throws a `StatusError`. A fleet that returns over `spreadMs` can stand in
 * line for as long, and one that gave up there would have cost the hub a handshake for nothing.
 */
export function dial(
  { url, ca, agent }: Omit<Route, 'configuredCa'>,
  credentials: { cert: string; key: string } | { secureContext: SecureContext },
  signal: AbortSignal,
  spreadMs = 0,
): Promise<WebSocket> {
  // Offering its own protocol too lets the hub serve people first when a whole fleet dials.
  const tls = { ca, allowPartialTrustChain: true, ...credentials, ALPNProtocols: ['http/1.1', PROTOCOL] };
  const socket = new WebSocket(url + PATH.agent, PROTOCOL, {
    ...tls,
    agent,
    maxPayload: MAX_PACKET_BYTES,
    perMessageDeflate: false,
    // Masks hide bytes from proxies, and TLS to the hub does that already. Neither side spends time on a mask of zeros.
    generateMask: (mask) => void mask.fill(0),
    handshakeTimeout: Math.max(HANDSHAKE_TIMEOUT_MS, spreadMs),
  });
  const abort = (): void => socket.terminate();
  signal.addEventListener('abort', abort);
  return new Promise<WebSocket>((resolve, reject) => {
    socket.on('open', () => resolve(socket)).on('error', reject);
    socket.on(
      'unexpected-response',
      (_request, response) => void refusalOf(response).then(reject, reject).finally(abort),
    );
  }).finally(() => signal.removeEventListener('abort', abort));
}

/**
 * How long to wait before another try. `spreadMs` keeps a fleet from returning all at once. The first try has little of
 * it, since the fault may be this agent's alone.
 */
export function reconnectDelayMs(failures: number, spreadMs: number): number {
  const delayMs = backoffMs(RECONNECT_BACKOFF, failures);
  const latestMs = Math.max(delayMs, failures === 0 ? spreadMs / 10 : spreadMs);
  return delayMs / 4 + (latestMs - delayMs / 4) * Math.random();
}
