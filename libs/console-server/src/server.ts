import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { Server as TlsServer } from 'node:tls';
import { CONSOLE, type SignInMethod } from '@umbra/api';
import { badRequest, forbidden, methodNotAllowed } from '@umbra/kube';
import { onUpgrade } from '@umbra/runtime';
import { WebSocketServer } from 'ws';
import { PAGE, sendAsset, type Assets } from './assets.js';
import type { Backend } from './backend.js';
import { forward } from './forward.js';
import { sendError, sendJson } from './replies.js';
import { Sessions } from './sessions.js';
import { carryStreams } from './streams.js';

const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;
const MAX_STREAM_REQUEST_BYTES = 16 * 1024;

/** A browser says where a request comes from. Another port of this host is the same site, but not the same origin. */
function checkOrigin({ headers }: IncomingMessage, scheme: string): void {
  const own = `${scheme}://${headers.host}`;
  if ((headers.origin ?? own) !== own || !['same-origin', 'none'].includes(String(headers['sec-fetch-site'] ?? 'none')))
    throw forbidden('the console takes no request from another origin');
}

/** Makes a server answer as the console. What it gives stops the server, and ends all its connections. */
export function serveConsole(server: Server, assets: Assets, backend: Backend): () => void {
  const isSecure = server instanceof TlsServer;
  const sessions = new Sessions(backend, isSecure);
  const methods: SignInMethod[] = backend.oidc ? ['oidc', backend.method] : [backend.method];
  const streams = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_STREAM_REQUEST_BYTES,
    handleProtocols: () => CONSOLE.streamsProtocol,
  });

  async function answer(request: IncomingMessage, response: ServerResponse, head?: Buffer): Promise<void> {
    const { method, url = '', headers, socket } = request;
    const [path = ''] = url.split('?');
    // With no certificate to tell, another site could point a name of its own at this address.
    if (!isSecure && !LOOPBACK.test(headers.host ?? '')) throw forbidden('the console answers only as localhost');
    if (!path.startsWith('/')) throw badRequest('the target of a request must be a path');
    const asset = path.startsWith(CONSOLE.assets) ? path.slice(CONSOLE.assets.length) : undefined;
    if (asset !== undefined || path === '/' || path.startsWith(CONSOLE.pages)) {
      if (method !== 'GET' && method !== 'HEAD') throw methodNotAllowed("the console's files can only be read");
      return sendAsset(assets, asset ?? PAGE, request, response);
    }

    checkOrigin(request, isSecure ? 'https' : 'http');
    switch (`${method} ${path}`) {
      case `GET ${CONSOLE.methods}`:
        return sendJson(response, methods);
      case `POST ${CONSOLE.oidc}`:
        return sessions.startOidc(request, response);
      case `POST ${CONSOLE.session}`:
        return sessions.signIn(request, response);
      case `GET ${CONSOLE.session}`:
        return sessions.describe(request, response);
      case `DELETE ${CONSOLE.session}`:
        return sessions.signOut(request, response);
    }

    const session = sessions.of(request);
    if (head) sessions.hold(session, socket);
    if (!head || path !== CONSOLE.streams) return forward(session.client, request, response, head);
    const carrier = { client: session.client, userAgent: headers['user-agent'], onLapse: () => sessions.end(session) };
    streams.handleUpgrade(request, socket, head, (webSocket) => carryStreams(webSocket, carrier));
  }

  server.on('request', (request, response) => {
    answer(request, response).catch((error: unknown) => sendError(response, error));
  });
  onUpgrade(server, (request, response, head) => {
    answer(request, response, head).catch((error: unknown) => sendError(response, error));
  });
  return () => {
    server.close();
    server.closeAllConnections();
    sessions.closeSockets();
  };
}
