import { setMaxListeners } from 'node:events';
import type { Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { Gatekeeper, OidcVerifier, type AuditLog, type Authority, type OidcOptions } from '@umbra/access';
import { VERSION } from '@umbra/api';
import { createServer, PagedStore, registerApi, WatchCache, type Gate } from '@umbra/apiserver';
import { HelmCharts } from '@umbra/charts';
import { ensureNamespace } from '@umbra/controllers';
import { compaction, isSeldomRead, PAGED } from '@umbra/delivery';
import {
  paceHandshakes,
  Peers,
  registerAdminRoutes,
  registerHubRoutes,
  registerProxy,
  routeUpgrades,
  Serving,
  Upstream,
  type ServingOptions,
} from '@umbra/gateway';
import { Metrics, sleep } from '@umbra/runtime';
import { StoreUnavailable, type KeyRotation, type Store } from '@umbra/store';
import type { FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { ensureAuthority, ensureStoreId } from './bootstrap.js';
import { startConsole, type ConsoleOptions } from './console.js';
import { observeWrites } from './observed-store.js';
import { chartParser, startYamlThread } from './parsers.js';
import { assembleReplica, type ReplicaOptions } from './replica.js';

export type HubOptions = {
  store: Store & { keys?: KeyRotation };
  log: Logger;
  audit: AuditLog;
  listen: { host: string; port: number };
  /** The hub's URL for users, and for other replicas, given the port that it got. */
  urls(port: number): { publicUrl: string; peerUrl: string };
  serving: ServingOptions;
  oidc?: OidcOptions;
  console?: ConsoleOptions;
  agentCertLifetimeMs: number;
  keepAliveMs: number;
  maxRequestsPerUser: number;
  maxStreamsPerUser: number;
  maxMibPerUser: number;
  maxObjectsPerNamespace: number;
  maxMibPerNamespace: number;
  divideStatusFrom: number;
  helm: string;
  chartRepositories: URL[];
  /** In milliseconds. */
  chartTimeout: number;
  /** Called before the hub says that it is ready, and again whenever its certificates change. */
  onCertificates?(hub: { url: string; authority: Authority; trust: string }): Promise<void>;
  /** Told of each route that is registered. */
  onRoute?(route: { url: string }): void;
};

export type Hub = { url: string; consolePort?: number; stop(): Promise<void> };

const DRAIN_MS = 10_000;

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
  const status: { url: string; phase?: string; storeError?: string } = { url: '', phase: 'the hub is starting' };
  const metrics = new Metrics('umbra_hub');
  metrics.collectProcessMetrics();
  const storeWrites = metrics.histogram('store_write_seconds', 'Durable writes.', ['outcome']);
  const observed = observeWrites(options.store, (seconds, error) => {
    storeWrites.observe({ outcome: error ? 'failed' : 'stored' }, seconds);
    if (error instanceof StoreUnavailable) status.storeError = `the store is unavailable: ${error.message}`;
    else if (!error) status.storeError = undefined;
  });
  const store = new PagedStore(observed, PAGED);
  const cache = await WatchCache.open(store, {
    signal,
    compact: compaction(),
    isSeldomRead,
    onError: (err) => log.warn({ err }, 'cannot follow the store'),
  });
  await ensureStoreId(cache);
  const authority = await ensureAuthority(cache);
  const serving = await Serving.load(authority, options.serving);
  const address = Object.assign(status, { trust: () => serving.trust });
  metrics.gaugeBy('certificate_expiry_timestamp_seconds', 'When each of these certificates ends.', 'certificate', () =>
    Object.fromEntries(Object.entries(serving.expiries).map(([name, at]) => [name, at / 1000])),
  );
  const oidc = options.oidc && new OidcVerifier(options.oidc);
  const renders = metrics.counter('chart_renders_total', 'Runs of `helm template`.');
  const createCharts: ReplicaOptions['createCharts'] = (state) =>
    new HelmCharts(
      {
        state,
        onRender: () => renders.inc(),
        helm: options.helm,
        repositories: options.chartRepositories,
        timeoutMs: options.chartTimeout,
        parse: chartParser(signal),
        reach: (...request) => upstream.fetch(...request),
      },
      signal,
    );
  const quota = { objects: options.maxObjectsPerNamespace, mebibytes: options.maxMibPerNamespace };
  const rotatedTrust = (): string | undefined =>
    !options.serving.files && (authority().isRotating || authority().hasRetired) ? authority().trust : undefined;
  const yamlThread = startYamlThread(signal);
  const parts = { store, cache, metrics, log, address, oidc, rotatedTrust, createCharts, yamlThread };
  const replica = assembleReplica({ ...parts, quota, divideFrom: options.divideStatusFrom }, signal);
  const { kinds, objects, strategy, authenticator, presence, sessions } = replica;
  const { requestState: state, bound } = replica.informer;
  for (const name of ['default', 'kube-system']) await ensureNamespace(objects, name);

  const gatekeeper = new Gatekeeper({ ...options, state, authenticator, metrics });
  const peers = new Peers(presence, () => serving.peerClient);
  const upstream = new Upstream(peers, presence, state);
  const gate: Gate = (request, reply, info, cluster) =>
    gatekeeper.admit(
      request,
      reply,
      cluster === undefined ? { info, family: 'hub' } : { info, family: 'shadow', cluster },
    );

  const app = createServer({ tls: serving.tls, log: log.child({}, { level: 'warn' }) });
  app.addHook('onRoute', (route) => options.onRoute?.(route));
  const beginHandshakes = paceHandshakes(app.server, replica.slicers, leading.signal);
  routeUpgrades(app);
  registerHubRoutes(app, {
    cache,
    metrics,
    fleetMetrics: (user) => replica.fleetMetrics(user),
    keepAliveMs: options.keepAliveMs,
    gatekeeper,
    sessions,
    peers,
    trust: () => serving.trust,
    unready: (asked) => status.phase ?? (asked?.excludeStore ? undefined : status.storeError),
  });
  const { keys } = options.store;
  const storeError = (): string | undefined => status.storeError;
  registerAdminRoutes(app, { cache, store, keys, gatekeeper, presence, serving, authority, storeError });
  registerProxy(app, { cache, state, bound, authenticator, gatekeeper, upstream });
  registerApi(app, { cache, kinds, objects, strategy, gate, yamlThread, version: VERSION });
  const announce = async (): Promise<void> =>
    options.onCertificates?.({ url: status.url, authority: authority(), trust: serving.trust });
  await app.ready();
  const webConsole =
    options.console &&
    (await startConsole(options.console, { api: app.server, certificate: serving.tls, oidc: options.oidc }));
  const onRenewed = (): Promise<void> | undefined => {
    webConsole?.useCertificate(serving.tls);
    return status.phase ? undefined : announce();
  };
  serving.keepFresh(app.server as unknown as Server, { cache, log, onRenewed }, signal);
  await app.listen({ ...options.listen, backlog: 4096 });

  const { publicUrl, peerUrl } = options.urls((app.server.address() as AddressInfo).port);
  status.url = publicUrl;
  gatekeeper.start(signal);
  const keysHeld = store.shared && keys ? () => keys.held() : undefined;
  const leadership = replica.takePart({ authority, agentCertLifetimeMs, peerUrl, keysHeld }, leading.signal);
  await announce();
  status.phase = undefined;
  beginHandshakes();

  const stop = async (): Promise<void> => {
    status.phase = 'the hub is stopping';
    leading.abort();
    await drain(app, gatekeeper);
    webConsole?.stop();
    sessions.close('the hub is stopping');
    peers.close();
    await Promise.race([
      Promise.allSettled([leadership, store.shared && presence.withdraw()]),
      sleep(DRAIN_MS / 2, signal),
    ]);
    running.abort();
    app.server.closeAllConnections();
    audit.flush();
  };
  return { url: publicUrl, consolePort: webConsole?.port, stop };
}
