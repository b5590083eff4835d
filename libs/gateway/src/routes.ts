import { PATH, PROTOCOL } from '@umbra/api';
import { parseRequestInfo, StatusError, unavailable } from '@umbra/kube';
import { MAX_PACKET_BYTES } from '@umbra/tunnel';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { WebSocketServer, type WebSocket } from 'ws';
import type { Sessions } from './agents/sessions.js';
import type { Fleet } from '../../fleet/src/context.js';
import type { Admitted, Gatekeeper } from '../../access/src/gate/gatekeeper.js';
import { upgradeHeadOf } from './upgrades.js';
import type { Peers } from './replicas/peers.js';

export type HubRoutes = {
  fleet: Fleet;
  gatekeeper: Gatekeeper;
  sessions: Sessions;
  peers: Peers;
  trust(): string;
  /** Why this replica should be sent no requests. */
  unready(): string | undefined;
};

/** The routes that are neither the Kubernetes API nor the proxy. */
export function registerHubRoutes(app: FastifyInstance, hub: HubRoutes): void {
  const { fleet, gatekeeper, sessions, peers } = hub;
  const sockets = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_PACKET_BYTES,
    handleProtocols: () => PROTOCOL,
  });

  async function admit(request: FastifyRequest, reply: FastifyReply, path: string): Promise<Admitted> {
    await fleet.cache.sync();
    return gatekeeper.admit(request, reply, {
      family: 'hub',
      info: parseRequestInfo(request.method, path, new URLSearchParams()),
    });
  }

  function upgrade({ raw }: FastifyRequest, reply: FastifyReply, accept: (socket: WebSocket) => void): void {
    const head = upgradeHeadOf(raw);
    if (!head) throw new StatusError(426, 'UpgradeRequired', 'this path takes only a WebSocket');
    reply.hijack();
    reply.raw.statusCode = 101;
    sockets.handleUpgrade(raw, raw.socket, head, accept);
  }

  for (const path of ['/livez', '/healthz']) app.get(path, () => 'ok');
  app.get('/readyz', () => {
    const reason = hub.unready();
    if (reason) throw unavailable(reason);
    return 'ok';
  });
  app.get(PATH.caCertificate, (_request, reply) => reply.type('application/x-pem-file').send(hub.trust()));
  app.get('/metrics', async (request, reply) => {
    await gatekeeper.admit(request, reply, {
      family: 'hub',
      info: parseRequestInfo(request.method, '/metrics', new URLSearchParams()),
    });
    return reply.type(fleet.metrics.registry.contentType).send(await fleet.metrics.registry.metrics());
  });

  app.get(PATH.agent, async (request, reply) => {
    const { identity } = await admit(request, reply, PATH.agent);
    const offered = request.headers['sec-websocket-protocol']?.split(/ *, */) ?? [];
    if (!offered.includes(PROTOCOL))
      throw new StatusError(426, 'UpgradeRequired', `this hub speaks ${PROTOCOL}; upgrade the hub before its agents`);
    const reason = hub.unready();
    if (reason) throw unavailable(reason);
    if (identity.type === 'agent') upgrade(request, reply, (socket) => sessions.accept(socket, identity));
    return reply;
  });
  app.get(PATH.peer, async (request, reply) => {
    await admit(request, reply, PATH.peer);
    upgrade(request, reply, (socket) => peers.accept(socket));
    return reply;
  });
}
