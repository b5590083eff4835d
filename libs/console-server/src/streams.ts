import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { CONSOLE, type StreamMessage, type StreamRequest } from '@umbra/api';
import type { Client } from '@umbra/client';
import { hasCode, messageOf } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import type { WebSocket } from 'ws';
import { checkCredential } from './backend.js';

const MAX_STREAMS = 400;
const POLICY_VIOLATION = 1008;

export type Carrier = {
  client: Client;
  userAgent: string | undefined;
  /** Called when the hub no longer takes the credential. */
  onLapse: () => void;
};

function parseRequest(text: string): StreamRequest | undefined {
  try {
    const { id, path } = JSON.parse(text) as Record<string, unknown>;
    const isPath = path === undefined || (typeof path === 'string' && path.startsWith('/'));
    return typeof id === 'number' && isPath ? { id, path } : undefined;
  } catch {
    return undefined;
  }
}

/** Carries a page's long GETs over one socket, and tells it whether the hub answers and the credential holds. */
export function carryStreams(socket: WebSocket, { client, userAgent, onLapse }: Carrier): void {
  const open = new Map<number, AbortController>();
  const closed = new AbortController();
  /** Resolves once the socket has taken the message, so a page that reads slowly slows the hub's reply. */
  const send = (message: StreamMessage): Promise<void> =>
    new Promise((resolve) => socket.send(JSON.stringify(message), () => resolve()));

  async function carry(id: number, path: string, signal: AbortSignal): Promise<void> {
    if (open.size > MAX_STREAMS) throw new Error(`a page may have ${MAX_STREAMS} streams open`);
    const request = await client.open({ method: 'GET', path, signal, headers: { 'user-agent': userAgent } });
    // A failure after the head reaches the response too.
    request.on('error', () => undefined).end();
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    void send({ type: 'head', id, status: response.statusCode ?? 502 });
    for await (const text of response.setEncoding('utf8')) await send({ type: 'data', id, text: text as string });
  }

  async function beat(): Promise<void> {
    for (; !closed.signal.aborted; await sleep(CONSOLE.heartbeatMs, closed.signal)) {
      try {
        await checkCredential(client);
        await send({ type: 'heartbeat' });
      } catch (error) {
        if (!hasCode(error, 401)) await send({ type: 'heartbeat', error: messageOf(error) });
        else return send({ type: 'signedOut', reason: error.message }).then(onLapse);
      }
    }
  }

  socket.on('message', (data: Buffer) => {
    const request = parseRequest(data.toString());
    if (!request || (request.path && open.has(request.id))) return socket.close(POLICY_VIOLATION, 'malformed request');
    const { id, path } = request;
    if (path === undefined) return open.get(id)?.abort();
    const cancel = new AbortController();
    open.set(id, cancel);
    void carry(id, path, cancel.signal)
      .then(() => undefined, messageOf)
      .then((error) => {
        open.delete(id);
        return send({ type: 'end', id, error });
      });
  });
  socket.on('error', () => socket.terminate());
  socket.on('close', () => {
    for (const each of [closed, ...open.values()]) each.abort();
  });
  void beat();
}
