import type { Admitted, Gatekeeper } from '@umbra/access';
import { PATH, PROTOCOL } from '@umbra/api';
import type { WatchCache } from '@umbra/apiserver';
import { parseRequestInfo, StatusError, unavailable, type User } from '@umbra/kube';
import type { Metrics } from '@umbra/runtime';
import { MAX_PACKET_BYTES, Tunnel } from '@umbra/tunnel';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { WebSocketServer, type WebSocket } from 'ws';
import type { Sessions } from './agents/sessions.js';
import type { Peers } from './replicas/peers.js';
import { upgradeHeadOf } from './upgrades.js';

export type HubRoutes = {
  cache: Pick<WatchCache, 'sync'>;
  metrics: Metrics;
  /** The series about the clusters and Subscriptions that a user may read. */
  fleetMetrics(user: User): Promise<string>;
  keepAliveMs: number;
  gatekeeper: Gatekeeper;
  sessions: Sessions;
  peers: Peers;
  trust(): string;
  /** Why this replica should be sent no requests. */
  unready(options?: { excludeStore: boolean }): string | undefined;
};

/** The routes that are neither the Kubernetes API nor the proxy. */
export function registerHubRoutes(app: FastifyInstance, hub: HubRoutes): void {
  const { cache, metrics, keepAliveMs, gatekeeper, sessions, peers } = hub;
  const sockets = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_PACKET_BYTES,
    handleProtocols: () => PROTOCOL,
  });

  async function admit(request: FastifyRequest, reply: FastifyReply, path: string): Promise<Admitted> {
    await cache.sync();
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
  app.get('/readyz', ({ url }) => {
    const excluded = new URLSearchParams(url.split('?')[1]).getAll('exclude');
    const reason = hub.unready({ excludeStore: excluded.includes('store') });
    if (reason) throw unavailable(reason);
    return 'ok';
  });
  app.get(PATH.caCertificate, (_request, reply) => reply.type('application/x-pem-file').send(hub.trust()));
  app.get('/metrics', async (request, reply) => {
    const { identity } = await gatekeeper.admit(request, reply, {
      family: 'hub',
      info: parseRequestInfo(request.method, '/metrics', new URLSearchParams()),
    });
    const parts = await Promise.all([metrics.registry.metrics(), hub.fleetMetrics(identity.user)]);
    return reply.type(metrics.registry.contentType).send(parts.join(''));
  });

  app.get(PATH.agent, async (request, reply) => {
    const { identity } = await admit(request, reply, PATH.agent);
    const offered = request.headers['sec-websocket-protocol']?.split(/ *, */) ?? [];
    if (!offered.includes(PROTOCOL))
      throw new StatusError(426, 'UpgradeRequired', `this hub speaks ${PROTOCOL}; upgrade the hub before its agents`);
    const reason = hub.unready();
    if (reason) throw unavailable(reason);
    if (identity.type === 'agent')
      upgrade(request, reply, (socket) => {
        // Or the socket would keep its request in memory for as long as the agent stays.
        reply.raw.detachSocket(request.raw.socket);
        sessions.accept(identity, (receiver) => new Tunnel(socket, { side: 'hub', keepAliveMs, ...receiver }));
      });
    return reply;
  });
  app.get(PATH.peer, async (request, reply) => {
    await admit(request, reply, PATH.peer);
    upgrade(request, reply, (socket) => peers.accept(socket));
    return reply;
  });
}
