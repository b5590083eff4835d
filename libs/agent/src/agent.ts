import { setMaxListeners } from 'node:events';
import type { Client } from '@umbra/client';
import { Interpreters } from '@umbra/interpreter';
import { hasCode, jsonEqual, messageOf, StatusError } from '@umbra/kube';
import { SetupError, sleep } from '@umbra/runtime';
import type { Logger } from 'pino';
import { Abilities } from './abilities.js';
import { Applier } from './apply/applier.js';
import { FinishedJobs } from './apply/finished-jobs.js';
import { Writes } from './apply/writes.js';
import { mayPass } from './errors.js';
import { dial, reconnectDelayMs } from './hub/dial.js';
import { Enrolment, type EnrolmentOptions } from './hub/enrolment.js';
import { Identity } from './hub/identity.js';
import { Reporter } from './hub/reporter.js';
import { RestoreGuard } from './hub/restore-guard.js';
import { describeUnreachable, type Route } from './hub/route.js';
import { Lease } from './lease/lease.js';
import { AgentMetrics } from './metrics.js';
import { Binder } from './observe/binder.js';
import { Causes } from './observe/causes.js';
import { Survey } from './observe/survey.js';
import { Session, type AgentParts } from './session.js';

export type AgentOptions = EnrolmentOptions & {
  cluster: Client;
  namespaces?: string[];
  refuseAccess: boolean;
  keepAliveMs: number;
  log: Logger;
};

/** A connection that ends sooner counts as a failure, so two agents with one identity do not spin. */
const STEADY_MS = 5000;
/** How long each last write may take when the agent stops. */
const GOODBYE_MS = 2000;
const LEASE_CHECK_MS = 200;

/** Runs in a member cluster: joins the hub, carries out its orders, reports back, and forwards proxied requests. */
export class Agent {
  readonly metrics = new AgentMetrics();
  readonly #options: AgentOptions;
  readonly #abilities: Abilities;
  readonly #lease: Lease;
  #parts: AgentParts | undefined;
  #session: Session | undefined;

  constructor(options: AgentOptions) {
    const { metrics } = this;
    this.#options = options;
    this.#abilities = new Abilities(options.log);
    this.#lease = new Lease(options.cluster, this.#abilities, options.log);
    metrics.gauge('connected', 'Whether the tunnel to the hub is up.', () => Number(this.isConnected));
    metrics.gauge('open_streams', 'Proxied requests under way.', () => this.#session?.tunnel.streamCount ?? 0);
    metrics.gauge('orders', 'Objects that it has an order for.', () => this.#parts?.applier.orders.size ?? 0);
    metrics.gauge('apply_queue_depth', 'Objects that wait to be applied.', () => this.#parts?.applier.depth ?? 0);
    metrics.gauge('report_queue_depth', 'Reports that wait to be sent.', () => this.#parts?.reporter.backlog ?? 0);
  }

  get isConnected(): boolean {
    return this.#session?.settings !== undefined;
  }

  /** Runs until `signal` aborts. It throws only before it has joined, when someone must change how it is started. */
  async run(signal: AbortSignal): Promise<void> {
    const { cluster, log } = this.#options;
    setMaxListeners(0, signal);
    const [clusterId, identity] = await this.#introspect(() => Identity.load(cluster), signal);
    const enrolment = new Enrolment(this.#options, { identity, clusterId, log, signal });
    const route = await enrolment.findRoute();
    if (!identity.remembered['tls.crt']) await enrolment.join(route);
    try {
      while (!signal.aborted) await this.#act({ route, identity }, await this.#lease.acquire(signal));
    } finally {
      if (signal.aborted) await Promise.race([this.#lease.release(), sleep(GOODBYE_MS)]);
      cluster.close();
    }
  }

  /** One term as the agent that acts. It keeps nothing of an earlier one, since another agent may have come between. */
  async #act({ route, identity }: { route: Route; identity: Identity }, signal: AbortSignal): Promise<void> {
    setMaxListeners(0, signal);
    const found = await this.#introspect(() => identity.reload(), signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (!found) return;
    const [clusterId] = found;
    const enrolment = new Enrolment(this.#options, { identity, clusterId, log: this.#options.log, signal });
    const setTrust = (trust: string | undefined): Promise<void> => enrolment.followRotation(route, trust);
    const parts = (this.#parts = { ...this.#assemble(clusterId, identity, signal), setTrust });
    await parts.survey.start(signal);
    void enrolment.keepRenewing(route);
    signal.addEventListener('abort', () => this.#session?.tunnel.close('the agent is stopping'));
    try {
      await this.#stayConnected(parts, { route, identity, enrolment }, signal);
    } finally {
      parts.binder.stop();
      this.#parts = undefined;
      if (this.#lease.isHeld) await Promise.race([parts.restoreGuard.flush(), sleep(GOODBYE_MS)]);
    }
  }

  /**
   * Gives the cluster's ID, and what `read` gives. An API server that is down is waited for, as when a node starts its
   * pods before its control plane is back.
   */
  async #introspect<T>(read: () => Promise<T>, signal: AbortSignal): Promise<[string, T]> {
    const { cluster, log } = this.#options;
    for (let failures = 0; ; failures++) {
      try {
        const { metadata } = await cluster.get(
          { apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' },
          { signal },
        );
        return [metadata.uid ?? '', await read()];
      } catch (error) {
        const advice =
          error instanceof StatusError && error.code < 404
            ? 'give the agent the rights that its Helm chart does'
            : 'check --kubeconfig, and that the cluster is up';
        const reason = `cannot use the cluster at ${cluster.server}: ${messageOf(error)}; ${advice}`;
        if (!mayPass(error)) throw new SetupError(reason);
        if (failures === 0) log.warn({ reason }, 'waiting for the cluster');
        await sleep(reconnectDelayMs(failures, 0), signal);
        signal.throwIfAborted();
      }
    }
  }

  #assemble(clusterId: string, identity: Identity, signal: AbortSignal): Omit<AgentParts, 'setTrust'> {
    const { cluster, log, namespaces, refuseAccess } = this.#options;
    const [{ metrics }, abilities] = [this, this.#abilities];
    let interpreters = new Interpreters([]);
    const observing = { cluster, log, interpreters: () => interpreters };
    const reporter = new Reporter();
    const survey = new Survey(cluster, abilities);
    const writes = new Writes({ ...observing, signal, mayAct: () => this.#lease.isHeld });
    const binder = new Binder({ ...observing, onBound: (key, bound) => reporter.setBound(key, bound) });
    const causes = new Causes({
      ...observing,
      signal,
      abilities,
      onCause: (key, cause) => reporter.setCause(key, cause),
    });
    const applier = new Applier({
      writes,
      reporter,
      finishedJobs: new FinishedJobs(identity),
      apiServer: survey,
      namespaces,
      refuseAccess,
      metrics,
      log,
      signal,
      onLive: (key, live) => {
        binder.setRoot(key, live);
        causes.follow(key, live);
      },
    });
    const setInterpreters: AgentParts['setInterpreters'] = (specs) => {
      if (jsonEqual(specs, [...interpreters.specs])) return;
      interpreters = new Interpreters(specs);
      binder.rulesChanged();
    };
    return {
      cluster,
      clusterId,
      applier,
      writes,
      reporter,
      binder,
      metrics,
      log,
      setInterpreters,
      survey,
      abilities,
      restoreGuard: new RestoreGuard(identity, log),
    };
  }

  async #stayConnected(
    parts: AgentParts,
    { route, identity, enrolment }: { route: Route; identity: Identity; enrolment: Enrolment },
    signal: AbortSignal,
  ): Promise<void> {
    const { log, keepAliveMs } = this.#options;
    let complaint: string | undefined;
    let spreadMs = 0;
    for (let failures = 0; !signal.aborted; failures++) {
      // The hub keeps the latest connection, so one that is made without the Lease would displace the agent that has it.
      while (!this.#lease.isHeld && !signal.aborted) await sleep(LEASE_CHECK_MS, signal);
      try {
        signal.throwIfAborted();
        const { 'tls.crt': cert = '', 'tls.key': key } = identity.remembered;
        const socket = await dial(route, { cert, key }, signal, spreadMs);
        const connectedAt = performance.now();
        this.metrics.connections.inc();
        log.info({ hub: route.url }, 'connected');
        complaint = undefined;
        const reason = await (this.#session = new Session(parts, socket, keepAliveMs)).run();
        spreadMs = this.#session.settings?.reconnectMs ?? spreadMs;
        this.#session = undefined;
        log.info({ reason }, 'disconnected');
        if (performance.now() - connectedAt > STEADY_MS) failures = 0;
      } catch (error) {
        let reason =
          error instanceof StatusError
            ? `the hub refused the connection (${error.code}): ${error.message}`
            : describeUnreachable(route.url, error);
        if (hasCode(error, 401)) {
          reason += '; to join again, restart the agent with a token from `kubectl umbra token create --join`';
          if (enrolment.hasFreshToken) reason = await enrolment.join(route).then(() => '', messageOf);
        }
        if (reason !== '' && reason !== complaint && !signal.aborted)
          log.warn({ reason }, 'not connected; everything in the cluster stays as it is');
        complaint = reason;
      }
      await sleep(reconnectDelayMs(failures, spreadMs), signal);
    }
  }
}
