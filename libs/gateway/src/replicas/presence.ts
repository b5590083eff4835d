import { VERSION } from '@umbra/api';
import type { CacheChange, WatchCache } from '@umbra/apiserver';
import type { AgentPresence } from '@umbra/controllers';
import { REPLICAS, type ReplicaLease } from '@umbra/delivery';
import { sleep, WorkQueue } from '@umbra/runtime';
import type { KeysHeld } from '@umbra/store';
import type { Logger } from 'pino';
import type { AgentConnection } from '../agents/connection.js';

const RENEW_MS = 5000;
const DEAD_AFTER_MS = 20_000;
/** Agents come and go in crowds, and the lease lists them all, so a longer one waits longer. */
const PUBLISH_DELAY_MS = 50;
const TUNNELS_PER_MS = 10;
/** Ample for an agent to dial again, and for the replica that it finds to say so. */
const MOVE_MS = 10_000;

export type LeaseOptions = { url: string | undefined; log: Logger; keysHeld?: () => Promise<KeysHeld> };

type Peer = { replica: ReplicaLease; clusters: Set<string>; seenAt: number };

/** Which replica holds each agent's connection. Each publishes its own in one lease, which also probes the store. */
export class Presence implements AgentPresence {
  readonly #cache: WatchCache;
  readonly #key: string;
  readonly #local = new Map<string, AgentConnection>();
  readonly #peers = new Map<string, Peer>();
  readonly #lastHeard = new Map<string, number>();
  readonly #moving = new Set<string>();
  #queue: WorkQueue<string> | undefined;

  constructor(cache: WatchCache, replicaId: string) {
    this.#cache = cache;
    this.#key = `${REPLICAS}/${replicaId}`;
    for (const current of cache.list(REPLICAS)) this.#absorb({ key: current.key, current });
    cache.onChange((change) => change.collection === REPLICAS && this.#absorb(change));
  }

  get tunnels(): ReadonlyMap<string, AgentConnection> {
    return this.#local;
  }

  /** The leases of the other replicas that are alive. */
  get peers(): ReplicaLease[] {
    return [...this.#peers.values()].filter(isAlive).map(({ replica }) => replica);
  }

  isRunning(replicaId: string): boolean {
    const key = `${REPLICAS}/${replicaId}`;
    const peer = this.#peers.get(key);
    return peer ? isAlive(peer) : key === this.#key;
  }

  start({ url, log, keysHeld }: LeaseOptions, signal: AbortSignal): void {
    const queue: WorkQueue<string> = new WorkQueue({
      work: async (key) => {
        const keys = await keysHeld?.();
        await this.#cache.update<ReplicaLease>(key, () => ({
          url,
          version: VERSION,
          keys,
          renewedAt: Date.now(),
          clusters: [...this.#local.keys()],
          moving: this.#moving.size > 0 ? [...this.#moving] : undefined,
        }));
        queue.addAfter(key, RENEW_MS);
        for (const [other, peer] of this.#peers)
          if (!isAlive(peer))
            await this.#cache.update(other, () => (this.#peers.get(other) === peer ? null : undefined));
      },
      onError: (err) => log.warn({ err }, "cannot renew this replica's lease"),
      concurrency: 1,
      signal,
    });
    this.#queue = queue;
    queue.add(this.#key);
  }

  /** Tells the other replicas at once that this one is gone. */
  async withdraw(): Promise<void> {
    await this.#cache.update(this.#key, () => null);
  }

  attach(clusterUid: string, tunnel: AgentConnection): void {
    this.#local.get(clusterUid)?.close('the cluster connected again');
    this.#local.set(clusterUid, tunnel);
    this.#publishSoon();
    void tunnel.closed.then(() => {
      if (this.#local.get(clusterUid) !== tunnel) return;
      this.#local.delete(clusterUid);
      this.#lastHeard.set(clusterUid, tunnel.lastHeardAt);
      this.#publishSoon();
    });
  }

  isConnected(clusterUid: string): boolean {
    if (this.#local.has(clusterUid) || this.#holders(clusterUid).length > 0) return true;
    return this.#moving.has(clusterUid) || this.peers.some(({ moving }) => moving?.includes(clusterUid));
  }

  /** Ends these agents' connections, so that they dial again. Their clusters are not marked offline meanwhile. */
  async sendAway(clusterUids: readonly string[], signal: AbortSignal): Promise<void> {
    for (const uid of clusterUids) {
      this.#moving.add(uid);
      this.#local.get(uid)?.close('another replica has fewer agents');
    }
    await sleep(MOVE_MS, signal);
    for (const uid of clusterUids) this.#moving.delete(uid);
  }

  /** The other replicas that claim a cluster, the one most recently heard from first. */
  peerUrls(clusterUid: string): string[] {
    return this.#holders(clusterUid).flatMap(({ replica }) => replica.url ?? []);
  }

  lastHeardAt(clusterUid: string): number | undefined {
    return (
      this.#local.get(clusterUid)?.lastHeardAt ??
      this.#holders(clusterUid)[0]?.replica.renewedAt ??
      this.#lastHeard.get(clusterUid)
    );
  }

  #publishSoon(): void {
    this.#queue?.addAfter(this.#key, PUBLISH_DELAY_MS + this.#local.size / TUNNELS_PER_MS);
  }

  #holders(clusterUid: string): Peer[] {
    return [...this.#peers.values()]
      .filter((peer) => peer.clusters.has(clusterUid) && isAlive(peer))
      .sort((a, b) => b.seenAt - a.seenAt);
  }

  #absorb({ key, current }: Pick<CacheChange, 'key' | 'current'>): void {
    const replica = current?.value as ReplicaLease | undefined;
    for (const uid of replica?.clusters ?? []) this.#lastHeard.set(uid, replica?.renewedAt ?? 0);
    if (replica && key !== this.#key)
      this.#peers.set(key, { replica, clusters: new Set(replica.clusters), seenAt: performance.now() });
    else this.#peers.delete(key);
  }
}

function isAlive({ seenAt }: Peer): boolean {
  return performance.now() - seenAt < DEAD_AFTER_MS;
}
