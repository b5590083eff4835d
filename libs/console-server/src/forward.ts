import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { pipeline, type Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { createGzip } from 'node:zlib';
import { CONSOLE } from '@umbra/api';
import type { Client } from '@umbra/client';
import { INERT, sendError } from './replies.js';

/** No other header goes either way, so a page cannot impersonate, and a cluster cannot set a cookie or redirect. */
const SENT = ['accept', 'content-type', 'content-length', 'transfer-encoding', 'user-agent'];
const SENT_TO_UPGRADE = ['user-agent', 'connection', 'upgrade', 'sec-websocket-key', 'sec-websocket-version'];
const RETURNED = ['retry-after', 'warning'];
const RETURNED_ON_UPGRADE = ['sec-websocket-accept', 'sec-websocket-protocol'];

const pick = (headers: IncomingHttpHeaders, names: string[]): IncomingHttpHeaders =>
  Object.fromEntries(names.flatMap((name) => (headers[name] === undefined ? [] : [[name, headers[name]]])));

export const protocolsOf = ({ headers }: IncomingMessage): string[] =>
  (headers['sec-websocket-protocol'] ?? '').split(',').map((protocol) => protocol.trim());

/** A page of a list, on its way over a network. A large fleet's lists are megabytes of much the same text. */
function isWorthCompressing({ url = '', headers, socket }: IncomingMessage): boolean {
  return (
    socket instanceof TLSSocket &&
    /[?&]limit=/.test(url) &&
    !/[?&]watch=/.test(url) &&
    /\bgzip\b/.test(headers['accept-encoding'] ?? '')
  );
}

/** Carries one request to the hub as the user, and its answer back as JSON or plain text. */
export async function forward(
  client: Client,
  request: IncomingMessage,
  response: ServerResponse,
  head?: Buffer,
): Promise<void> {
  const { method = 'GET', url: path = '/' } = request;
  const protocols = protocolsOf(request).filter((protocol) => !protocol.startsWith(CONSOLE.proofProtocol));
  const headers = head
    ? { ...pick(request.headers, SENT_TO_UPGRADE), 'sec-websocket-protocol': protocols.join(', ') }
    : pick(request.headers, SENT);
  const outgoing = await client.open({ method, path, headers });
  outgoing.on('error', (error) => sendError(response, error));
  if (request.socket.destroyed) return void outgoing.destroy();
  response.on('close', () => outgoing.destroy());
  outgoing.on('response', (answer) => {
    const isJson = /^application\/json\b/.test(answer.headers['content-type'] ?? '');
    const type = isJson ? 'application/json' : 'text/plain; charset=utf-8';
    const isGzipped = isJson && isWorthCompressing(request);
    const encoding = isGzipped && { 'content-encoding': 'gzip' };
    response.writeHead(answer.statusCode ?? 502, {
      ...pick(answer.headers, RETURNED),
      ...INERT,
      ...encoding,
      'content-type': type,
    });
    response.flushHeaders();
    pipeline(
      [answer, ...(isGzipped ? [createGzip({ level: 1, chunkSize: 256 * 1024 })] : []), response],
      () => undefined,
    );
  });
  if (!head) return void request.pipe(outgoing);
  outgoing.on('upgrade', (answer, upstream, early) => {
    const returned = { connection: 'Upgrade', upgrade: 'websocket', ...pick(answer.headers, RETURNED_ON_UPGRADE) };
    const lines = Object.entries(returned).map(([name, value]) => `${name}: ${String(value)}\r\n`);
    request.socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`);
    request.socket.write(early);
    upstream.write(head);
    splice(request.socket, upstream);
  });
  outgoing.end();
}

/** A WebSocket has no half-close, so the end of either side is the end of both. */
function splice(browser: Duplex, upstream: Duplex): void {
  pipeline(upstream, browser, () => browser.destroy());
  pipeline(browser, upstream, () => upstream.destroy());
}
