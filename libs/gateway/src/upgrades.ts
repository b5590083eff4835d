import { ServerResponse, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';

const heads = new WeakMap<IncomingMessage, Buffer>();

/** The bytes that came after an upgrade request, or nothing if it is an ordinary one. */
export function upgradeHeadOf(request: IncomingMessage): Buffer | undefined {
  return heads.get(request);
}

/** Sends upgrade requests through the ordinary routes, and so through the one gate. Any answer but 101 closes the socket. */
export function routeUpgrades(app: FastifyInstance): void {
  app.server.on('upgrade', (request: IncomingMessage, socket: Socket, head: Buffer) => {
    socket.on('error', () => socket.destroy());
    heads.set(request, head);
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.assignSocket(socket);
    response.on('finish', () => socket.destroySoon());
    app.routing(request, response);
  });
}
