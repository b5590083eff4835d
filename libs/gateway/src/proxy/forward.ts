import { validateHeaderName, validateHeaderValue, type IncomingMessage } from 'node:http';
import type { Admitted } from '@umbra/access';
import type { ProxyResponse } from '@umbra/api';
import type { IndexedCluster } from '@umbra/delivery';
import { StatusError } from '@umbra/kube';
import type { TunnelStream } from '@umbra/tunnel';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { upgradeHeadOf } from '../upgrades.js';
import { requestHeaders, responseHeaders } from './headers.js';
import type { Upstream } from './upstream.js';

export type Forwarding = { upstream: Upstream; cluster: IndexedCluster; pass: Admitted; prefix: string; path: string };

function checkHeaders(headers: ProxyResponse['headers']): void {
  try {
    for (const [name, value] of Object.entries(headers)) {
      validateHeaderName(name);
      for (const line of [value].flat()) validateHeaderValue(name, line);
    }
  } catch {
    throw new StatusError(502, 'BadGateway', 'the cluster sent a malformed header');
  }
}

/** Joins the caller's socket to the stream. Each direction ends by itself, so a half-close survives. */
function splice(
  { socket, headers: { upgrade = '' } }: IncomingMessage,
  early: Buffer,
  stream: TunnelStream,
  headers: ProxyResponse['headers'],
): void {
  const lines = Object.entries({ ...headers, connection: 'Upgrade', upgrade }).flatMap(([name, value]) =>
    [value].flat().map((line) => `${name}: ${line}\r\n`),
  );
  socket.allowHalfOpen = true;
  socket
    .setNoDelay(true)
    .setKeepAlive(true, 30_000)
    .write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`, 'latin1');
  if (early.length > 0) stream.write(early);
  socket.pipe(stream).pipe(socket);
  stream.on('close', () => (stream.readableEnded ? socket.destroySoon() : socket.destroy()));
}

/** Carries one request to a cluster, and its answer back. Nothing is buffered beyond the tunnel's window. */
export async function forward(
  { raw: request }: FastifyRequest,
  reply: FastifyReply,
  { upstream, cluster, pass, prefix, path }: Forwarding,
): Promise<void> {
  const { user, signal } = pass;
  const response = reply.raw;
  const early = upgradeHeadOf(request);
  const hasBody =
    !early && (request.headers['transfer-encoding'] !== undefined || Number(request.headers['content-length']) > 0);
  const headers = requestHeaders(request.headers);
  if (!hasBody) delete headers['content-length'];
  const upgrade = early && request.headers.upgrade;
  const asked = {
    method: request.method ?? 'GET',
    path,
    headers,
    user: user.name,
    groups: user.groups,
    upgrade,
    hasBody,
  };
  const stream = await upstream.open(cluster, asked, () => response.closed || signal.aborted);

  const cut = (): void => void response.destroy();
  signal.addEventListener('abort', cut);
  const leave = (): void => {
    signal.removeEventListener('abort', cut);
    // What the caller sent before it closed an upgraded socket in good order must still arrive.
    if (early && request.socket.readableEnded && stream.readableEnded) return;
    stream.destroy();
  };
  if (response.closed || signal.aborted) leave();
  response.once('close', leave);
  // No byte after an upgrade request goes on until the cluster has agreed to it.
  if (hasBody) request.pipe(stream);
  else if (!early) stream.end();

  const head = await upstream.headOf(cluster, stream);
  const returned = responseHeaders(head.headers, { prefix, path });
  checkHeaders(returned);
  if (head.status < 200 && !(early && head.status === 101))
    throw new StatusError(502, 'BadGateway', `the cluster answered ${head.status} unasked`);
  reply.hijack();
  response.statusCode = head.status;
  if (early && head.status === 101) return splice(request, early, stream, returned);

  // A wrong length from a cluster would spill into the next reply on this connection.
  const { 'content-length': length, ...framed } = returned;
  response.writeHead(head.status, request.method === 'HEAD' ? returned : framed);
  if (stream.readableLength === 0) response.flushHeaders();
  stream.pipe(response);
  stream.on('error', cut);
  if (stream.destroyed) cut();
}
