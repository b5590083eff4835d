import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { impersonated, PATH, type ProxyRequest, type ProxyResponse } from '@umbra/api';
import type { Client } from '@umbra/client';
import { messageOf, StatusError } from '@umbra/kube';
import type { TunnelStream } from '@umbra/tunnel';
import { checkSelf } from './self-check.js';

/** The hub drops these too. They are dropped again so that not even the hub can choose another identity or host. */
const RESERVED = /^(impersonate-|x-remote-|(authorization|host|connection|upgrade|transfer-encoding)$)/i;

/** Node writes a header as Latin-1, and Kubernetes reads it as UTF-8. */
const asHeader = (name: string): string => Buffer.from(impersonated(name)).toString('latin1');

function headersFor({ headers, user, groups, upgrade, hasBody }: ProxyRequest): ProxyRequest['headers'] {
  const kept = Object.entries(headers).filter(
    ([name]) => !RESERVED.test(name) && (hasBody || name.toLowerCase() !== 'content-length'),
  );
  return {
    ...Object.fromEntries(kept),
    'impersonate-user': asHeader(user),
    'impersonate-group': groups.map(asHeader),
    ...(upgrade && { connection: 'Upgrade', upgrade }),
    ...(hasBody && headers['content-length'] === undefined && { 'transfer-encoding': 'chunked' }),
  };
}

function respond(stream: TunnelStream, { statusCode = 502, headers }: IncomingMessage): void {
  if (!stream.destroyed)
    stream.respond({ status: statusCode, headers: headers as ProxyResponse['headers'] } satisfies ProxyResponse);
}

function splice(stream: TunnelStream, response: IncomingMessage, socket: Socket, early: Buffer): void {
  respond(stream, response);
  socket.allowHalfOpen = true;
  socket.setNoDelay(true).on('error', (error) => stream.destroy(error));
  if (early.length > 0) stream.write(early);
  socket.pipe(stream).pipe(socket);
  stream.on('close', () => (stream.readableEnded ? socket.destroySoon() : socket.destroy()));
  if (stream.destroyed) socket.destroy();
}

function relay(
  stream: TunnelStream,
  request: ClientRequest,
  { hasBody, upgrade }: ProxyRequest,
  onFailure: (error: unknown) => void,
): void {
  let answered: IncomingMessage | undefined;
  request.on('error', (error) => (answered ? answered.complete || stream.destroy(error) : onFailure(error)));
  request.on('response', (response) => {
    respond(stream, (answered = response));
    response.on('error', (error) => stream.destroy(error)).pipe(stream);
  });
  request.on('upgrade', (response, socket, early) => splice(stream, (answered = response), socket, early));
  // When the caller leaves, so does the request. One that ran to its end leaves its connection in the pool.
  stream.on(
    'close',
    () => (answered?.readableEnded && request.writableEnded) || answered?.statusCode === 101 || request.destroy(),
  );
  if (hasBody) return void stream.pipe(request);
  request.end();
  if (!upgrade) stream.resume();
}

/** Carries one request from the hub to this cluster's API server, and nowhere else, as the user who made it. */
export async function forward(cluster: Client, stream: TunnelStream): Promise<void> {
  const asked = stream.header as ProxyRequest;
  const fail = (error: unknown): void => {
    if (stream.destroyed) return;
    stream.respond({ status: 502, headers: { 'content-type': 'application/json' } } satisfies ProxyResponse);
    stream
      .resume()
      .end(
        JSON.stringify(
          new StatusError(502, 'BadGateway', `the agent cannot reach its API server: ${messageOf(error)}`).toStatus(),
        ),
      );
  };
  try {
    if (!/^\/(?!\/)/.test(asked.path) || asked.method === 'CONNECT') throw new Error('the request names no path');
    if (asked.path === PATH.agentHealth) {
      const health = await checkSelf(cluster);
      if (stream.destroyed) return;
      stream.respond({ status: 200, headers: { 'content-type': 'application/json' } } satisfies ProxyResponse);
      return void stream.resume().end(JSON.stringify(health));
    }
    const request = await cluster.open({ method: asked.method, path: asked.path, headers: headersFor(asked) });
    relay(stream, request, asked, fail);
    if (stream.destroyed) request.destroy();
  } catch (error) {
    fail(error);
  }
}
