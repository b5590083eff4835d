import { setMaxListeners } from 'node:events';
import type { Client } from '@umbra/client';
import { Interpreters } from '@umbra/interpreter';
import { hasCode, jsonEqual, messageOf, StatusError } from '@umbra/kube';
import { SetupError, sleep } from '@umbra/runtime';
import type { Logger } from 'pino';
import { Applier } from './apply/applier.js';
import { Writes } from './apply/writes.js';
import { mayPass } from './errors.js';
import { dial, reconnectDelayMs } from './hub/dial.js';
import { Enrolment, type EnrolmentOptions } from './hub/enrolment.js';
import { Identity } from './hub/identity.js';
import { Reporter } from './hub/reporter.js';
import { RestoreGuard } from './hub/restore-guard.js';
import { describeUnreachable, type Route } from './hub/route.js';
import { AgentMetrics } from './metrics.js';
import { Binder } from './observe/binder.js';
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

/** Runs in a member cluster: joins the hub, carries out its orders, reports back, and forwards proxied requests. */
export class Agent {
  readonly metrics = new AgentMetrics();
  readonly #options: AgentOptions;
  #session: Session | undefined;

  constructor(options: AgentOptions) {
    this.#options = options;
    this.metrics.gauge('connected', 'Whether the tunnel to the hub is up.', () => Number(this.isConnected));
    this.metrics.gauge('open_streams', 'Proxied requests under way.', () => this.#session?.tunnel.streamCount ?? 0);
  }

  get isConnected(): boolean {
    return this.#session?.settings !== undefined;
  }

  /** Runs until `signal` aborts. It throws only before it has joined, when someone must change how it is started. */
  async run(signal: AbortSignal): Promise<void> {
    const { cluster, log } = this.#options;
    setMaxListeners(0, signal);
    const [clusterId, identity] = await this.#introspect(signal);
    const enrolment = new Enrolment(this.#options, { identity, clusterId, log, signal });
    const route = await enrolment.findRoute();
    if (!identity.remembered['tls.crt']) await enrolment.join(route);

    const parts = this.#assemble(clusterId, identity);
    await parts.survey.start(signal);
    void enrolment.keepRenewing(route);
    signal.addEventListener('abort', () => this.#session?.tunnel.close('the agent is stopping'));
    try {
      await this.#stayConnected(parts, { route, identity, enrolment }, signal);
    } finally {
      parts.applier.stop();
      parts.binder.stop();
      await Promise.race([parts.restoreGuard.flush(), sleep(2000)]);
      cluster.close();
    }
  }

  /** An API server that is down is waited for, as when a node starts its pods before its control plane is back. */
  async #introspect(signal: AbortSignal): Promise<[string, Identity]> {
    const { cluster, log } = this.#options;
    for (let failures = 0; ; failures++) {
      try {
        const { metadata } = await cluster.get(
          { apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' },
          { signal },
        );
        return [metadata.uid ?? '', await Identity.load(cluster)];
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

  #assemble(clusterId: string, identity: Identity): AgentParts {
    const { cluster, log, namespaces, refuseAccess } = this.#options;
    const { metrics } = this;
    let interpreters = new Interpreters([]);
    const reporter = new Reporter();
    const writes = new Writes(cluster, () => interpreters);
    const binder = new Binder({
      cluster,
      log,
      interpreters: () => interpreters,
      onBound: (key, bound) => reporter.setBound(key, bound),
    });
    const applier = new Applier({
      writes,
      reporter,
      namespaces,
      refuseAccess,
      metrics,
      log,
      onLive: (key, live) => binder.setRoot(key, live),
    });
    metrics.gauge('orders', 'Objects that it has an order for.', () => applier.orders.size);
    metrics.gauge('apply_queue_depth', 'Objects that wait to be applied.', () => applier.depth);
    metrics.gauge('report_queue_depth', 'Reports that wait to be sent.', () => reporter.backlog);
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
      survey: new Survey(cluster),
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
      try {
        const { 'tls.crt': cert = '', 'tls.key': key } = identity.remembered;
        const socket = await dial(route, { cert, key }, signal);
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
