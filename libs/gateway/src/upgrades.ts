import type { IncomingMessage } from 'node:http';
import { onUpgrade } from '@umbra/runtime';
import type { FastifyInstance } from 'fastify';

const heads = new WeakMap<IncomingMessage, Buffer>();

/** The bytes that came after an upgrade request, or nothing if it is an ordinary one. */
export function upgradeHeadOf(request: IncomingMessage): Buffer | undefined {
  return heads.get(request);
}

/** Sends upgrade requests through the ordinary routes, and so through the one gate. */
export function routeUpgrades(app: FastifyInstance): void {
  onUpgrade(app.server, (request, response, head) => {
    heads.set(request, head);
    app.routing(request, response);
  });
}
