import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { StatusError } from '@umbra/kube';
import Fastify, { LogController, type FastifyBaseLogger, type FastifyInstance, type FastifyReply } from 'fastify';
import { withoutNativePrefix } from './native.js';

const HEADERS_TIMEOUT_MS = 30_000;
/** Longer than Go's 90 s, so that it is the client that closes an idle connection. */
const KEEP_ALIVE_MS = 120_000;

export interface ServerOptions {
  /** `ca` verifies client certificates. A caller without a valid one is still let in, for the gate to judge. */
  tls: { key: string | Buffer; cert: string | Buffer; ca: string | Buffer | (string | Buffer)[] };
  log: FastifyBaseLogger;
}

export function noSuchPath(): StatusError {
  return new StatusError(404, 'NotFound', 'the server could not find the requested resource', {});
}

function httpError(code: number, message: string): StatusError {
  return new StatusError(code, (STATUS_CODES[code] ?? '').replaceAll(' ', ''), message);
}

function sendError(error: unknown, reply: FastifyReply): void {
  let failure: StatusError;
  const { statusCode = 500, message = '' } = error as { statusCode?: number; message?: string };
  if (error instanceof StatusError) failure = error;
  else if (statusCode >= 400 && statusCode < 500) failure = httpError(statusCode, message);
  else {
    reply.log.error({ err: error, method: reply.request.method, url: reply.request.url }, 'request failed');
    failure = new StatusError(500, 'InternalError', `internal error: ${message}`);
  }
  const retryAfter = failure.details?.retryAfterSeconds;
  if (retryAfter !== undefined) reply.header('retry-after', retryAfter);
  void reply.code(failure.code).type('application/json').send(JSON.stringify(failure.toStatus()));
}

function refuseMalformed(error: NodeJS.ErrnoException, socket: Socket): void {
  if (!socket.writable || !error.code?.startsWith('HPE_')) return void socket.destroy();
  const code = error.code === 'HPE_HEADER_OVERFLOW' ? 431 : 400;
  const body = JSON.stringify(httpError(code, `malformed HTTP request: ${error.message}`).toStatus());
  const head = `HTTP/1.1 ${code} ${STATUS_CODES[code]}\r\nConnection: close\r\nContent-Type: application/json`;
  socket.end(`${head}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`, () => socket.destroy());
}

/**
 * Node pauses its HTTP parser when a request arrives before the last reply has drained. TLS then feeds it what was
 * already decrypted, and the connection dies of `HPE_PAUSED`. Once a socket has had a `data` listener, its bytes reach
 * the parser through the stream, which heeds the pause.
 */
function readThroughStream(socket: Socket): void {
  const listener = (): void => undefined;
  socket.on('data', listener).off('data', listener);
}

/** An HTTPS server whose every error is a Status. It reads no body, so that a route may stream one. */
export function createServer({ tls, log }: ServerOptions): FastifyInstance {
  const app = Fastify({
    https: {
      ...tls,
      requestCert: true,
      rejectUnauthorized: false,
      minVersion: 'TLSv1.2',
      maxHeaderSize: 64 * 1024,
      // With a list of protocols, Node gives each socket a copy, which keeps a whole slab of its buffer pool alive.
      ALPNCallback: ({ protocols }) => protocols.find((protocol) => protocol === 'http/1.1'),
    },
    loggerInstance: log,
    logController: new LogController({ disableRequestLogging: true }),
    // Making a child logger is a fair part of the cost of a small request.
    childLoggerFactory: (logger) => logger,
    keepAliveTimeout: KEEP_ALIVE_MS,
    // A watch stays open until someone closes it, so waiting for requests to end is not enough.
    forceCloseConnections: true,
    return503OnClosing: false,
    rewriteUrl: ({ url = '' }) => withoutNativePrefix(url),
    routerOptions: { maxParamLength: 1024 },
    frameworkErrors: (error, _request, reply) => sendError(error, reply),
    clientErrorHandler: refuseMalformed,
  });
  app.server.headersTimeout = HEADERS_TIMEOUT_MS;
  app.server.on('secureConnection', readThroughStream);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, _payload, done) => done(null));
  app.setErrorHandler((error, _request, reply) => sendError(error, reply));
  app.setNotFoundHandler((_request, reply) => sendError(noSuchPath(), reply));
  return app;
}
