import type { Settings } from '@umbra/api';
import { collectionOf, type ObjectRecord } from '@umbra/apiserver';
import type { Informer } from '@umbra/controllers';
import { AUTHORITY_KEY, KIND, parseReportKey, REPORTS, type Invalidation } from '@umbra/delivery';
import { jsonEqual } from '@umbra/kube';
import { isDynamic } from '@umbra/placement';
import type { Metrics } from '@umbra/runtime';
import { agentLimits, orderBatchBytes } from './agent-limits.js';
import type { Connect } from './connection.js';
import { AgentSession, type AgentIdentity, type SessionOptions } from './session.js';
import { PodOwners } from './pod-owners.js';

export type SessionsOptions = Pick<
  SessionOptions,
  'cache' | 'objects' | 'presence' | 'intake' | 'slicers' | 'rotatedTrust' | 'log'
> & {
  informer: Informer;
  metrics: Metrics;
};

/** The agents that are connected to this replica. */
export class Sessions {
  readonly #options: SessionOptions;
  readonly #sessions = new Map<string, AgentSession>();
  /** The sources that divide by capacity. While there are none, no agent counts its pods. */
  readonly #dynamic = new Set<string>();
  readonly #podOwners: PodOwners;
  readonly #awaitingReview = new Set<AgentSession>();

  constructor({ informer, metrics, ...options }: SessionsOptions, signal: AbortSignal) {
    const { cache, slicers, log } = options;
    const { index, bound, state } = informer;
    const sent = metrics.counter('orders_total', 'Orders sent to agents.', ['action']);
    const batchBytes = (): number => orderBatchBytes(this.#sessions.size);
    const feed = { cache, state, slicer: slicers.orders, batchBytes, sent, log };
    this.#options = { ...options, index, bound, feed, settings: (clusterUid) => this.#settings(clusterUid) };
    this.#podOwners = new PodOwners(index, (uids) =>
      this.#reviewSoon(uids.flatMap((uid) => this.#sessions.get(uid) ?? [])),
    );
    for (const { id } of index.sources()) this.#noteSource(id);
    informer.subscribe((invalidation) => this.#invalidated(invalidation), signal);
    cache.onChange((change) => {
      const { collection, key: stored, previous } = change;
      this.#podOwners.absorb(change);
      if (stored === AUTHORITY_KEY) this.#reviewSoon(this.#sessions.values());
      if (collection.startsWith(REPORTS)) {
        const { key, clusterUid } = parseReportKey(stored);
        this.#sessions.get(clusterUid)?.reported(key);
      }
      if (collection === collectionOf(KIND.cluster))
        this.#sessions.get((previous?.value as ObjectRecord | undefined)?.object.metadata.uid ?? '')?.review();
    }, signal);
    // An agent learns the store's ID only from a welcome, so it must connect again before it is sent another order.
    const stop = cache.onRestore(() => this.close("the hub's store has gone back in time"));
    signal.addEventListener('abort', stop);
  }

  accept(agent: AgentIdentity, connect: Connect): void {
    const { log, index } = this.#options;
    const { clusterUid } = agent;
    const cluster = index.clusters.get(clusterUid)?.name;
    const session = new AgentSession(this.#options, agent, connect);
    this.#sessions.get(clusterUid)?.tunnel.close('the cluster connected again');
    const limits = agentLimits(this.#sessions.size);
    this.#sessions.set(clusterUid, session);
    log.info({ cluster }, 'agent connected');
    session.review();
    if (!jsonEqual(limits, agentLimits(this.#sessions.size))) this.#reviewSoon(this.#sessions.values());
    void session.tunnel.closed.then((reason) => {
      if (this.#sessions.get(clusterUid) === session) this.#sessions.delete(clusterUid);
      log.info({ cluster, reason }, 'agent disconnected');
    });
  }

  close(reason: string): void {
    for (const { tunnel } of this.#sessions.values()) tunnel.close(reason);
  }

  #invalidated(invalidation: Invalidation): void {
    if (invalidation.type === 'orders' && invalidation.keys.length > 0) {
      for (const uid of invalidation.clusterUids) this.#sessions.get(uid)?.mark(invalidation.keys);
    } else if (invalidation.type === 'desired' && !invalidation.keys) {
      this.#noteSource(invalidation.sourceId);
    } else if (invalidation.type === 'interpreters') {
      this.#reviewAll();
    }
  }

  #settings(clusterUid: string): Omit<Settings, 'acceptedHold'> {
    return {
      interpreters: [...this.#options.index.interpreters.specs],
      takesEventReason: true,
      trust: this.#options.rotatedTrust?.(),
      wantsCapacity: this.#dynamic.size > 0,
      podsOf: this.#podOwners.in(clusterUid),
      ...agentLimits(this.#sessions.size),
    };
  }

  #noteSource(sourceId: string): void {
    this.#podOwners.noteSource(sourceId);
    const wanted = this.#dynamic.size > 0;
    const spec = this.#options.index.source(sourceId)?.subscription.spec;
    this.#dynamic[spec && isDynamic(spec) ? 'add' : 'delete'](sourceId);
    if (wanted !== this.#dynamic.size > 0) this.#reviewAll();
  }

  #reviewAll(): void {
    for (const session of this.#sessions.values()) session.review();
  }

  /** Unlike other settings, limits and `podsOf` need not arrive before any order, and they change when the hub is busiest. */
  #reviewSoon(sessions: Iterable<AgentSession>): void {
    const { slicers, log } = this.#options;
    for (const session of sessions) {
      if (this.#awaitingReview.has(session)) continue;
      this.#awaitingReview.add(session);
      // The change that asks for this may be one of a batch that the index has yet to take in.
      queueMicrotask(() => {
        slicers.orders
          .run(() => this.#awaitingReview.delete(session) && session.review())
          .catch((err: unknown) => log.warn({ err }, 'cannot send settings'));
      });
    }
  }
}
