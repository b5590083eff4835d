import type { Settings } from '@umbra/api';
import { collectionOf, type ObjectRecord } from '@umbra/apiserver';
import { jsonEqual } from '@umbra/kube';
import { isDynamic } from '@umbra/placement';
import type { WebSocket } from 'ws';
import type { Fleet } from '../../../fleet/src/context.js';
import { KIND } from '../../../delivery/src/schema.js';
import { AgentSession } from './session.js';
import { agentLimits } from './agent-limits.js';

/** The agents that are connected to this replica. */
export class Sessions {
  readonly #fleet: Fleet;
  readonly #keepAliveMs: number;
  readonly #sessions = new Map<string, AgentSession>();
  /** The sources that divide by capacity. While there are none, no agent counts its pods. */
  readonly #dynamic = new Set<string>();

  constructor(fleet: Fleet, keepAliveMs: number) {
    this.#fleet = fleet;
    this.#keepAliveMs = keepAliveMs;
  }

  start(signal: AbortSignal): void {
    const { index, cache } = this.#fleet;
    for (const { id } of index.sources()) this.#noteSource(id);
    index.listen(
      {
        orders: (keys, clusterUids) => {
          if (keys.length > 0) for (const uid of clusterUids) this.#sessions.get(uid)?.mark(keys);
        },
        wishes: (sourceId, keys) => keys ?? this.#noteSource(sourceId),
        interpreters: () => this.#reviewAll(),
      },
      signal,
    );
    cache.onChange(({ collection, previous }) => {
      if (collection === collectionOf(KIND.cluster))
        this.#sessions.get((previous?.value as ObjectRecord | undefined)?.object.metadata.uid ?? '')?.review();
    });
  }

  accept(socket: WebSocket, { clusterUid, joinKey }: { clusterUid: string; joinKey: string }): void {
    const { log, index } = this.#fleet;
    const cluster = index.clusters.get(clusterUid)?.name;
    const session = new AgentSession(this.#fleet, socket, {
      clusterUid,
      joinKey,
      keepAliveMs: this.#keepAliveMs,
      settings: () => this.#settings(),
    });
    this.#sessions.get(clusterUid)?.tunnel.close('the cluster connected again');
    const shares = agentLimits(this.#sessions.size);
    this.#sessions.set(clusterUid, session);
    log.info({ cluster }, 'agent connected');
    session.review();
    if (!jsonEqual(shares, agentLimits(this.#sessions.size))) this.#announceShares();
    void session.tunnel.closed.then((reason) => {
      if (this.#sessions.get(clusterUid) === session) this.#sessions.delete(clusterUid);
      log.info({ cluster, reason }, 'agent disconnected');
    });
  }

  close(reason: string): void {
    for (const { tunnel } of this.#sessions.values()) tunnel.close(reason);
  }

  #settings(): Omit<Settings, 'acceptedHold'> {
    return {
      interpreters: [...this.#fleet.index.interpreters.specs],
      wantsCapacity: this.#dynamic.size > 0,
      ...agentLimits(this.#sessions.size),
    };
  }

  #noteSource(sourceId: string): void {
    const wanted = this.#dynamic.size > 0;
    const spec = this.#fleet.index.source(sourceId)?.subscription.spec;
    this.#dynamic[spec && isDynamic(spec) ? 'add' : 'delete'](sourceId);
    if (wanted !== this.#dynamic.size > 0) this.#reviewAll();
  }

  #reviewAll(): void {
    for (const session of this.#sessions.values()) session.review();
  }

  /** Unlike other settings, shares need not arrive before any order, and they change when the hub is busiest. */
  #announceShares(): void {
    const { turns, log } = this.#fleet;
    for (const session of this.#sessions.values())
      turns.orders.take(() => session.review()).catch((err: unknown) => log.warn({ err }, 'cannot send settings'));
  }
}
