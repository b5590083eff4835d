import { randomUUID } from 'node:crypto';
import { Authenticator, type Authority, type HubState, type OidcVerifier } from '@umbra/access';
import { clusterProfileDefinition, hubDefinitions, VERSION } from '@umbra/api';
import { Kinds, Objects, type PagedStore, type Strategy, type WatchCache } from '@umbra/apiserver';
import type { Charts } from '@umbra/charts';
import {
  campaign,
  EventRecorder,
  helpWithStatus,
  Informer,
  lead,
  leadAlone,
  type Load,
  type QueueDepths,
  type Term,
} from '@umbra/controllers';
import { KIND } from '@umbra/delivery';
import { balanceAgents, fleetMetrics, Intake, Presence, Sessions } from '@umbra/gateway';
import { kindsOfCrd, type Kind, type User } from '@umbra/kube';
import { createStrategies, NamespaceQuota, type Quota, type RegistryOptions } from '@umbra/registry';
import { RateLimiter, TimeSlicer, type Metrics } from '@umbra/runtime';
import type { KeysHeld } from '@umbra/store';
import type { Logger } from 'pino';

export type ReplicaOptions = {
  store: Pick<PagedStore, 'shared' | 'reportWritesPerSecond' | 'leftOvers'>;
  cache: WatchCache;
  metrics: Metrics;
  log: Logger;
  address: RegistryOptions['address'];
  oidc?: OidcVerifier;
  /** What agents should verify the hub by, if a rotation of its CA has changed that. */
  rotatedTrust?: () => string | undefined;
  quota: Quota;
  /** With so many clusters or more, the leader has the other replicas count the status. */
  divideFrom: number;
  yamlThread?: RegistryOptions['yamlThread'];
  createCharts: (state: () => HubState) => Charts;
};

export type Duties = {
  authority: () => Authority;
  keysHeld?: () => Promise<KeysHeld>;
  agentCertLifetimeMs: number;
  /** Where the other replicas reach this one. */
  peerUrl: string | undefined;
};

/** All of a hub that needs no network: the API's objects, the indexes, agents' sessions and the controllers. */
export type Replica = {
  id: string;
  kinds: Kinds;
  objects: Objects;
  strategy: (kind: Kind) => Strategy;
  informer: Informer;
  authenticator: Authenticator;
  presence: Presence;
  sessions: Sessions;
  slicers: TimeSlicer[];
  fleetMetrics(user: User): Promise<string>;
  /** Publishes its lease and leads when it can, until `signal` aborts. Resolves once it has stepped down. */
  takePart(duties: Duties, signal: AbortSignal): Promise<void>;
};

/** Two renewals of a lease. All status waits for a helper that has stopped, so it is given up before its agents are. */
const HELPER_SILENT_MS = 10_000;

const HUB_KINDS = hubDefinitions().flatMap((definition) => kindsOfCrd(definition, 'hub'));
const PROFILE_KINDS = kindsOfCrd(clusterProfileDefinition(), 'hub').map((kind) => ({ ...kind, viewOf: KIND.cluster }));

/** Makes each component from those before it. They all stop when `signal` aborts. */
export function assembleReplica(
  {
    store,
    cache,
    metrics,
    log,
    address,
    oidc,
    quota: limits,
    divideFrom,
    rotatedTrust,
    createCharts,
    yamlThread,
  }: ReplicaOptions,
  signal: AbortSignal,
): Replica {
  const replicaId = store.shared ? randomUUID() : 'only';
  const stopLogging = cache.onRestore((reason) =>
    log.warn({ reason }, 'the store has gone back in time; agents hold until `kubectl umbra accept` is run'),
  );
  signal.addEventListener('abort', stopLogging);
  const kinds = new Kinds(cache, HUB_KINDS, PROFILE_KINDS);
  const informer = new Informer({ cache, kinds, log }, signal);
  const { index, bound, state, requestState } = informer;
  const presence = new Presence(cache, replicaId);
  const authenticator = new Authenticator(index, oidc);
  const charts = createCharts(state);
  const quota = new NamespaceQuota(cache, limits);
  const strategy = createStrategies({
    cache,
    state: requestState,
    bound,
    charts,
    quota,
    presence,
    authenticator,
    address,
    yamlThread,
  });
  const objects = new Objects({ cache, kinds, strategy });
  const events = new EventRecorder({ cache, objects, log });
  // On a store whose writes are dear, all the writes that follow from reports share one rate.
  const reportWrites = new RateLimiter(store.reportWritesPerSecond ?? Infinity, store.reportWritesPerSecond);
  const reports = new TimeSlicer();
  // Otherwise the first clusters' reports of an edit would hold up its orders to the last.
  const slicers = {
    orders: new TimeSlicer({ aheadOf: reports }),
    reports,
    status: new TimeSlicer({ isPatient: true }),
  };
  const intake = new Intake({
    cache,
    index,
    state,
    bound,
    events,
    slicer: slicers.reports,
    reportWrites,
    metrics,
    log,
  });
  const sessions = new Sessions(
    { cache, objects, informer, presence, intake, slicers, rotatedTrust, metrics, log },
    signal,
  );
  const load = (): Load => ({
    revision: cache.revision,
    agents: presence.tunnels.size,
    waiting: slicers.orders.waiting + slicers.reports.waiting + intake.line.waiting,
  });

  // Summaries are writes too, so they would gain nothing where those are dear.
  const mayDivide = store.shared && store.reportWritesPerSecond === undefined;
  const helpers = (): string[] =>
    (index.clusters.size < divideFrom ? [] : presence.peers)
      .filter(({ version, silentMs }) => version === VERSION && silentMs < HELPER_SILENT_MS)
      .map(({ id }) => id);

  let leading: { term: Term; queueDepths: QueueDepths } | undefined;
  metrics.gauge('clusters', 'Clusters that have joined.', () => index.clusters.size);
  metrics.gauge('tunnels', 'Agents connected to this replica.', () => presence.tunnels.size);
  metrics.gauge('store_revision', 'The latest revision in the cache.', () => cache.revision);
  metrics.gauge('leader', 'Whether this replica leads.', () => Number(leading?.term.signal.aborted === false));
  metrics.gaugeBy(
    'queue_depth',
    "Work that waits in the leader's queues.",
    'queue',
    () => leading?.queueDepths() ?? {},
  );

  const scrapes = new TimeSlicer();
  const cutTimes = metrics.histogram('revision_seconds', 'Cutting and storing a Revision.');

  const takePart: Replica['takePart'] = async ({ peerUrl, keysHeld, ...signing }, stopping) => {
    presence.start({ url: peerUrl, log, keysHeld }, stopping);
    if (store.shared) void balanceAgents(presence, stopping);
    const counting = { informer, slicer: slicers.status, reportWrites };
    if (mayDivide) helpWithStatus({ ...counting, cache, log, replicaId }, stopping);
    const begin = (term: Term): void => {
      const status = { ...counting, events, load, pages: store, helpers: mayDivide ? helpers : undefined };
      leading = {
        term,
        queueDepths: lead(
          { cache, kinds, objects, index, presence, charts, quota, cutTimes, log, ...status, ...signing },
          term,
        ),
      };
    };
    if (store.shared) await campaign({ cache, replicaId, log, lead: begin }, stopping);
    else leadAlone({ cache, lead: begin }, stopping);
  };
  return {
    id: replicaId,
    kinds,
    objects,
    strategy,
    informer,
    authenticator,
    presence,
    sessions,
    slicers: Object.values(slicers),
    fleetMetrics: (user) =>
      fleetMetrics({ state: requestState, presence, repairs: intake.repairs, slicer: scrapes }, user),
    takePart,
  };
}
