import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { OidcVerifier, type AuditLog, type Authority, type OidcOptions } from '@umbra/access';
import { hubDefinitions, VERSION } from '@umbra/api';
import { createServer, Kinds, Objects, registerApi, WatchCache, type Gate } from '@umbra/apiserver';
import { StoreUnavailable, type Store } from '@umbra/store';
import type { FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { Sessions } from '../../../libs/gateway/src/agents/sessions.js';
import { strategies } from '../../../libs/registry/src/strategies.js';
import { bootstrap } from './bootstrap.js';
import type { Fleet, Term } from '../../../libs/fleet/src/context.js';
import { Authenticator } from '../../../libs/access/src/gate/authenticate.js';
import { Gatekeeper } from '../../../libs/access/src/gate/gatekeeper.js';
import { paceHandshakes } from '../../../libs/gateway/src/handshakes.js';
import { routeUpgrades } from '../../../libs/gateway/src/upgrades.js';
import { lead } from '../../../libs/controllers/src/leader.js';
import { Metrics, observeWrites } from '../../../libs/runtime/src/metrics.js';
import { BoundIndex } from '../../../libs/delivery/src/index/bound-index.js';
import { Model } from '../../../libs/delivery/src/index/indexer.js';
import { ensureNamespace } from '../../../libs/controllers/src/namespaces.js';
import { Pacer } from '../../../libs/runtime/src/rate-limiter.js';
import { registerProxy } from '../../../libs/gateway/src/proxy/routes.js';
import { Upstream } from '../../../libs/gateway/src/proxy/upstream.js';
import { campaign } from '../../../libs/controllers/src/election.js';
import { Peers } from '../../../libs/gateway/src/replicas/peers.js';
import { Presence } from '../../../libs/gateway/src/replicas/presence.js';
import { registerHubRoutes } from '../../../libs/gateway/src/routes.js';
import { Serving, type ServingOptions } from '../../../libs/gateway/src/serving.js';
import { EventRecorder } from '../../../libs/controllers/src/events.js';
import { TimeSlicer } from '../../../libs/runtime/src/time-slicer.js';

export type HubOptions = {
  store: Store;
  log: Logger;
  audit: AuditLog;
  listen: { host: string; port: number };
  /** The hub's URL for users, and for other replicas, given the port that it got. */
  urls(port: number): { publicUrl: string; peerUrl: string };
  serving: ServingOptions;
  oidc?: OidcOptions;
  agentCertLifetimeMs: number;
  keepAliveMs: number;
  maxRequestsPerUser: number;
  maxStreamsPerUser: number;
  /** Called before the hub says that it is ready. */
  onListening?(hub: { url: string; authority: Authority; trust: string }): Promise<void>;
  /** Told of each route that is registered. */
  onRoute?(route: { url: string }): void;
};

export type Hub = { url: string; stop(): Promise<void> };

const DRAIN_MS = 10_000;

function assemble(
  cache: WatchCache,
  { store, log }: HubOptions,
  metrics: Metrics,
  replicaId: string,
  hubUrl: () => string,
): { fleet: Fleet; strategy: ReturnType<typeof strategies> } {
  const kinds = new Kinds(cache, hubDefinitions());
  const strategy = strategies(() => fleet, hubUrl);
  const objects = new Objects({ cache, kinds, strategy });
  const [index, bound] = [new Model(cache, kinds), new BoundIndex(cache)];
  cache.onChange((change) => {
    index.absorb(change);
    bound.absorb(change);
  });
  const events = new EventRecorder({ cache, objects, log });
  const fleet: Fleet = {
    cache,
    objects,
    index,
    bound,
    events,
    metrics,
    log,
    presence: new Presence(cache, replicaId),
    pacer: new Pacer(store.reportWritesPerSecond),
    turns: { orders: new TimeSlicer(), reports: new TimeSlicer(), status: new TimeSlicer() },
  };
  metrics.gauge('clusters', 'Clusters that have joined.', () => index.clusters.size);
  metrics.gauge('tunnels', 'Agents connected to this replica.', () => fleet.presence.tunnels.size);
  metrics.gauge('store_revision', 'The latest revision in the cache.', () => cache.revision);
  return { fleet, strategy };
}

/** A store that only one process can open needs no election. */
function seekLeadership(
  fleet: Fleet,
  { shared, replicaId }: { shared: boolean; replicaId: string },
  start: (term: Term) => void,
  signal: AbortSignal,
): Promise<void> {
  let current: Term | undefined;
  fleet.metrics.gauge('leader', 'Whether this replica leads.', () => Number(current?.signal.aborted === false));
  const begin = (term: Term): void => {
    setMaxListeners(0, term.signal);
    start((current = term));
  };
  if (shared) return campaign({ cache: fleet.cache, replicaId, log: fleet.log, lead: begin }, signal);
  return Promise.resolve(begin({ signal, assertLeading: () => signal.throwIfAborted() }));
}

async function drain(app: FastifyInstance, gatekeeper: Gatekeeper): Promise<void> {
  app.server.close();
  gatekeeper.endStreams();
  for (const deadline = performance.now() + DRAIN_MS; gatekeeper.inFlight > 0 && performance.now() < deadline;)
    await sleep(20);
}

/** Runs one replica of the hub on a store. The caller closes the store after `stop`. */
export async function startHub(options: HubOptions): Promise<Hub> {
  const { log, audit, agentCertLifetimeMs } = options;
  const [running, leading] = [new AbortController(), new AbortController()];
  const { signal } = running;
  setMaxListeners(0, signal);
  const state: { url: string; phase?: string; storeError?: string } = { url: '', phase: 'the hub is starting' };
  const metrics = new Metrics();
  const store = observeWrites(options.store, (seconds, error) => {
    metrics.storeWrites.observe({ outcome: error ? 'failed' : 'stored' }, seconds);
    if (error instanceof StoreUnavailable) state.storeError = `the store is unavailable: ${error.message}`;
    else if (!error) state.storeError = undefined;
  });
  const replicaId = store.shared ? randomUUID() : 'only';
  const cache = await WatchCache.open(store, {
    signal,
    onError: (err) => log.warn({ err }, 'cannot follow the store'),
  });
  const authority = await bootstrap(cache);
  const serving = await Serving.load(authority, options.serving);
  const { fleet, strategy } = assemble(cache, options, metrics, replicaId, () => state.url);
  const { index, objects, presence } = fleet;
  await ensureNamespace(objects, 'default');

  const authenticator = new Authenticator(index, options.oidc && new OidcVerifier(options.oidc));
  const gatekeeper = new Gatekeeper({ ...options, index, authenticator, metrics });
  const sessions = new Sessions(fleet, options.keepAliveMs);
  const peers = new Peers(presence, () => serving.peerClient);
  const gate: Gate = (request, reply, info, cluster) =>
    gatekeeper.admit(
      request,
      reply,
      cluster === undefined ? { info, family: 'hub' } : { info, family: 'shadow', cluster },
    );

  const app = createServer({ tls: serving.tls, log: log.child({}, { level: 'warn' }) });
  app.addHook('onRoute', (route) => options.onRoute?.(route));
  paceHandshakes(app.server, Object.values(fleet.turns), leading.signal);
  routeUpgrades(app);
  registerHubRoutes(app, {
    fleet,
    gatekeeper,
    sessions,
    peers,
    trust: () => serving.trust,
    unready: () => state.phase ?? state.storeError,
  });
  registerProxy(app, { fleet, gatekeeper, upstream: new Upstream(peers, presence) });
  registerApi(app, { cache, kinds: index.kinds, objects, strategy, gate, version: VERSION });
  serving.keepFresh(app.server as unknown as Server, log, signal);
  await app.listen({ ...options.listen, backlog: 4096 });

  const { publicUrl, peerUrl } = options.urls((app.server.address() as AddressInfo).port);
  state.url = publicUrl;
  gatekeeper.start(signal);
  sessions.start(signal);
  presence.start({ url: peerUrl, log }, leading.signal);
  const leadership = seekLeadership(
    fleet,
    { shared: store.shared, replicaId },
    (term) => lead(fleet, term, { authority, agentCertLifetimeMs }),
    leading.signal,
  );
  await options.onListening?.({ url: publicUrl, authority, trust: serving.trust });
  state.phase = undefined;

  const stop = async (): Promise<void> => {
    state.phase = 'the hub is stopping';
    leading.abort();
    await drain(app, gatekeeper);
    sessions.close('the hub is stopping');
    peers.close();
    await Promise.race([
      Promise.allSettled([leadership, store.shared && presence.withdraw()]),
      sleep(DRAIN_MS / 2, undefined, { ref: false }),
    ]);
    running.abort();
    app.server.closeAllConnections();
    audit.flush();
  };
  return { url: publicUrl, stop };
}
