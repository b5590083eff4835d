import type { Pass } from '@umbra/apiserver';
import type { IndexedCluster } from '@umbra/delivery';
import { forbidden, messageOf, notFound, type RequestInfo } from '@umbra/kube';
import type { Metrics } from '@umbra/runtime';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Histogram } from 'prom-client';
import type { Audited, AuditLog } from '../audit.js';
import type { HubState } from '../fleet-rights.js';
import { isAdministrator, type Identity } from '../identity.js';
import { InFlightLimit } from '../limits.js';
import type { Authenticator } from './authenticate.js';
import { ByteBudgets } from './budgets.js';
import { describeRefusal, isRead, isStream, permits, type Destination } from './permit.js';
import { Turns } from './turns.js';

export type GatekeeperOptions = {
  state(): HubState;
  authenticator: Authenticator;
  audit: AuditLog;
  metrics: Metrics;
  maxRequestsPerUser: number;
  maxStreamsPerUser: number;
  maxMibPerUser: number;
};

/** A request for the hub, for a named cluster, or for every cluster in which the caller may make it. */
export type Ask = { info: RequestInfo } & (
  { family: 'hub' } | { family: 'shadow' | 'proxy'; cluster: string } | { family: 'fan-out'; among: IndexedCluster[] }
);

export type Admitted = Pass & { identity: Identity; clusters: IndexedCluster[] };

type Watched = { identity: Identity; stillAllowed(): boolean; audited: Audited; ending: AbortController };

const REVIEW_MS = 1000;
const NEVER = new AbortController().signal;

const isLongRunning = (info: RequestInfo, request: FastifyRequest): boolean =>
  info.verb === 'watch' || isStream(info) || info.subresource === 'log' || request.headers.upgrade !== undefined;

/** Authenticates, authorises, limits and audits every request, and ends a long one when its rights do. */
export class Gatekeeper {
  readonly #options: GatekeeperOptions;
  readonly #requests: InFlightLimit;
  readonly #streams: InFlightLimit;
  readonly #bytes: ByteBudgets;
  readonly #turns = new Turns();
  readonly #watched = new Set<Watched>();
  readonly #durations: Histogram;
  #inFlight = 0;

  constructor(options: GatekeeperOptions) {
    this.#options = options;
    this.#requests = new InFlightLimit(options.maxRequestsPerUser, 'requests in flight');
    this.#streams = new InFlightLimit(options.maxStreamsPerUser, 'watches and streams open');
    this.#bytes = new ByteBudgets(options.maxMibPerUser * 2 ** 20);
    const { metrics } = options;
    this.#durations = metrics.histogram('request_seconds', 'Requests, other than watches and streams.', [
      'family',
      'verb',
      'code',
    ]);
    metrics.gauge('requests_in_flight', 'Requests, other than watches and streams.', () => this.#inFlight);
    metrics.gauge('open_streams', 'Watches and proxied streams.', () => this.#watched.size);
  }

  /** Requests that will end by themselves. */
  get inFlight(): number {
    return this.#inFlight;
  }

  start(signal: AbortSignal): void {
    const timer = setInterval(() => this.#review(), REVIEW_MS);
    signal.addEventListener('abort', () => clearInterval(timer));
  }

  endStreams(): void {
    for (const { ending } of this.#watched) ending.abort();
  }

  async admit(request: FastifyRequest, reply: FastifyReply, ask: Ask): Promise<Admitted> {
    const { authenticator, audit } = this.#options;
    const { info, family } = ask;
    const cluster = 'cluster' in ask ? ask.cluster : family === 'fan-out' ? '-' : undefined;
    const audited: Audited = {
      receivedAt: Date.now(),
      url: request.originalUrl,
      info,
      user: undefined,
      // A socket that serves both families reports an IPv4 caller as ::ffff:ADDRESS.
      sourceIp: request.socket.remoteAddress?.replace(/^::ffff:(?=.*\.)/, ''),
      userAgent: request.headers['user-agent'],
      cluster,
      allowed: false,
    };
    const long = isLongRunning(info, request);
    const endings: (() => void)[] = [];
    let closed = false;
    const started = performance.now();
    reply.raw.once('close', () => {
      closed = true;
      for (const end of endings) end();
      const code = reply.raw.statusCode;
      const notable = family === 'proxy' || family === 'fan-out' || (info.isResource && !isRead(info.verb));
      if (notable || audited.reason !== undefined || code === 403)
        audit.record(
          { ...audited, allowed: audited.allowed && (code !== 403 || family === 'proxy') },
          'ResponseComplete',
          code,
        );
      if (!long)
        this.#durations.observe(
          { family, verb: info.isResource ? info.verb : 'other', code },
          (performance.now() - started) / 1000,
        );
    });

    try {
      const identity = await authenticator.identify(request.raw);
      const { user } = identity;
      audited.user = user;
      if (family !== 'proxy' && family !== 'fan-out' && request.headers['impersonate-user'] !== undefined)
        throw forbidden('the hub does not let callers impersonate others');
      const clusters = this.#authorize(identity, ask);
      audited.cluster = family === 'fan-out' ? cluster : clusters[0]?.name;
      audited.allowed = true;
      const authorize = (verb: string): void => void this.#authorize(identity, { ...ask, info: { ...info, verb } });
      const pass = { identity, user, clusters, authorize };
      if (closed) return { ...pass, signal: AbortSignal.abort() };
      if (identity.type === 'agent' && long) return { ...pass, signal: NEVER };
      endings.push((long ? this.#streams : this.#requests).take(user.name));
      const holding = this.#bytes.open(user.name, isAdministrator(user));
      endings.push(() => holding.release());
      const hold = (bytes: number): void => holding.set(bytes);
      if (!long) {
        this.#inFlight++;
        endings.push(() => this.#inFlight--);
        return {
          ...pass,
          signal: NEVER,
          hold,
          audit: (outcome) => (audited.outcome = outcome),
          inTurn: isAdministrator(user)
            ? undefined
            : (work) => this.#turns.run(user.name, async (rest) => (closed ? undefined : work(rest))),
        };
      }
      if (family === 'proxy') audit.record(audited, 'ResponseStarted', 200);
      const watched = {
        identity,
        audited,
        stillAllowed: this.#guard(identity, ask, clusters[0]),
        ending: new AbortController(),
      };
      this.#watched.add(watched);
      endings.push(() => this.#watched.delete(watched));
      return { ...pass, signal: watched.ending.signal, hold };
    } catch (error) {
      audited.reason = messageOf(error);
      throw error;
    }
  }

  #authorize(identity: Identity, ask: Ask): IndexedCluster[] {
    const state = this.#options.state();
    const { user } = identity;
    const may = (to: Destination): boolean => permits(state, identity, ask.info, to);
    if (ask.family === 'hub') {
      if (may(ask)) return [];
    } else if (ask.family === 'fan-out') {
      const clusters = ask.among.filter((cluster) => may({ family: 'proxy', cluster }));
      if (clusters.length > 0 || isAdministrator(user)) return clusters;
    } else {
      const cluster = state.index.clusters.find(ask.cluster);
      if (cluster && may({ family: ask.family, cluster })) return [cluster];
      if (!cluster && isAdministrator(user)) throw notFound({ group: 'umbra.dev', plural: 'clusters' }, ask.cluster);
    }
    throw forbidden(describeRefusal(user, ask.info, 'cluster' in ask ? ask.cluster : undefined));
  }

  /** A watch on the hub shows what the caller's Grants let through, so it ends on any change to them, and starts afresh. */
  #guard(identity: Identity, ask: Ask, admitted: IndexedCluster | undefined): () => boolean {
    const { user } = identity;
    const view = ({ index, rights }: HubState): string => {
      if (ask.family === 'proxy' || isAdministrator(user)) return '';
      const grants = rights.rightsOf(user).map(({ grant }) => [grant.metadata.uid, grant.metadata.generation]);
      return JSON.stringify([
        grants,
        [...index.clusters.all()].filter((cluster) => rights.reaches(user, { cluster })).map(({ uid }) => uid),
      ]);
    };
    const start = this.#options.state();
    const first = view(start);
    let checked = [start.rights, start.index.clusters.version];
    return () => {
      const state = this.#options.state();
      const { index, rights } = state;
      if (checked[0] === rights && checked[1] === index.clusters.version) return true;
      checked = [rights, index.clusters.version];
      const cluster = admitted && index.clusters.get(admitted.uid);
      if (ask.family === 'hub') return permits(state, identity, ask.info, ask) && view(state) === first;
      return (
        cluster !== undefined &&
        permits(state, identity, ask.info, { family: ask.family === 'shadow' ? 'shadow' : 'proxy', cluster }) &&
        view(state) === first
      );
    };
  }

  #review(): void {
    const { authenticator } = this.#options;
    for (const watched of this.#watched) {
      const { identity, audited, ending } = watched;
      const lapse =
        authenticator.lapseOf(identity) ?? (watched.stillAllowed() ? undefined : "the caller's rights changed");
      if (lapse === undefined) continue;
      Object.assign(audited, { allowed: false, reason: `ended by the hub: ${lapse}` });
      this.#watched.delete(watched);
      ending.abort();
    }
  }
}
