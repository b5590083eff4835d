import { VERSION } from '@umbra/api';
import type { CacheChange, WatchCache } from '@umbra/apiserver';
import type { AgentPresence } from '@umbra/controllers';
import { REPLICAS, type ReplicaLease } from '@umbra/delivery';
import { jsonEqual } from '@umbra/kube';
import { sleep, WorkQueue } from '@umbra/runtime';
import type { KeysHeld } from '@umbra/store';
import type { Logger } from 'pino';
import type { AgentConnection } from '../agents/connection.js';
import { Roster } from './roster.js';
import { StoredReplica, type Page } from './stored-replica.js';

const RENEW_MS = 5000;
/** Agents come and go in crowds, so the more there are, the longer their changes are left to gather. */
const PUBLISH_DELAY_MS = 50;
const TUNNELS_PER_MS = 10;
/** Ample for an agent to dial again, and for the replica that it finds to say so. */
const MOVE_MS = 10_000;

export type LeaseOptions = { url: string | undefined; log: Logger; keysHeld?: () => Promise<KeysHeld> };

export type Peer = Omit<ReplicaLease, 'clusters'> & { id: string; agents: number; silentMs: number };

/** Which replica holds each agent's connection. Each publishes its own in one lease, which also probes the store. */
export class Presence implements AgentPresence {
  readonly #cache: WatchCache;
  readonly #key: string;
  readonly #local = new Map<string, AgentConnection>();
  readonly #roster = new Roster();
  /** By the keys of their leases. This replica is among them. */
  readonly #replicas = new Map<string, StoredReplica>();
  readonly #lastHeard = new Map<string, number>();
  readonly #moving = new Set<string>();
  #queue: WorkQueue<string> | undefined;

  constructor(cache: WatchCache, replicaId: string) {
    this.#cache = cache;
    this.#key = `${REPLICAS}/${replicaId}`;
    for (const current of cache.list(REPLICAS)) this.#absorb({ key: current.key, current });
    for (const replica of this.#replicas.values()) this.#noteHeard(replica);
    cache.onChange((change) => change.collection === REPLICAS && this.#absorb(change));
  }

  get tunnels(): ReadonlyMap<string, AgentConnection> {
    return this.#local;
  }

  /** The other replicas that are alive. */
  get peers(): Peer[] {
    return this.#others().flatMap(({ key, lease, clusters, seenAt, isAlive }) =>
      lease && isAlive
        ? { ...lease, id: key.slice(REPLICAS.length + 1), agents: clusters.size, silentMs: performance.now() - seenAt }
        : [],
    );
  }

  isRunning(replicaId: string): boolean {
    const key = `${REPLICAS}/${replicaId}`;
    return key === this.#key || this.#replicas.get(key)?.isAlive === true;
  }

  start(options: LeaseOptions, signal: AbortSignal): void {
    const queue: WorkQueue<string> = new WorkQueue({
      work: async (key) => {
        await this.#publish(options);
        queue.addAfter(key, RENEW_MS);
        for (const peer of this.#others())
          for (const page of peer.isOverdue ? [...peer.pages.keys()] : [])
            await this.#cache.update(page, () => (peer.isAlive ? undefined : null));
      },
      onError: (err) => options.log.warn({ err }, "cannot renew this replica's lease"),
      concurrency: 1,
      signal,
    });
    this.#queue = queue;
    queue.add(this.#key);
  }

  /** Tells the other replicas at once that this one is gone. */
  async withdraw(): Promise<void> {
    await this.#cache.update(this.#key, () => null);
    await this.#storePages([]);
  }

  attach(clusterUid: string, tunnel: AgentConnection): void {
    this.#local.get(clusterUid)?.close('the cluster connected again');
    this.#local.set(clusterUid, tunnel);
    this.#roster.add(clusterUid);
    this.#publishSoon();
    void tunnel.closed.then(() => {
      if (this.#local.get(clusterUid) !== tunnel) return;
      this.#local.delete(clusterUid);
      this.#roster.delete(clusterUid);
      this.#lastHeard.set(clusterUid, tunnel.lastHeardAt);
      this.#publishSoon();
    });
  }

  isConnected(clusterUid: string): boolean {
    if (this.#local.has(clusterUid) || this.#moving.has(clusterUid)) return true;
    return this.#others().some(
      (peer) => (peer.clusters.has(clusterUid) || peer.lease?.moving?.includes(clusterUid)) && peer.isAlive,
    );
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
    return this.#holders(clusterUid).flatMap(({ lease }) => lease?.url ?? []);
  }

  lastHeardAt(clusterUid: string): number | undefined {
    return (
      this.#local.get(clusterUid)?.lastHeardAt ??
      this.#holders(clusterUid)[0]?.lease?.renewedAt ??
      this.#lastHeard.get(clusterUid)
    );
  }

  /** The lease goes first, since it says which of the clusters that a page has lost are only moving. */
  async #publish({ url, keysHeld }: LeaseOptions): Promise<void> {
    const keys = await keysHeld?.();
    const [clusters = [], ...further] = this.#roster.pages();
    const moving = this.#moving.size > 0 ? [...this.#moving] : undefined;
    await this.#cache.update<ReplicaLease>(this.#key, () => ({
      url,
      version: VERSION,
      keys,
      renewedAt: Date.now(),
      clusters,
      moving,
    }));
    await this.#storePages(further);
  }

  async #storePages(further: string[][]): Promise<void> {
    const pages = new Map(further.map((clusters, at) => [`${this.#key}/${at + 1}`, { clusters }]));
    const stored = [...(this.#replicas.get(this.#key)?.pages.keys() ?? [])].filter((key) => key !== this.#key);
    await Promise.all(
      Array.from(new Set([...pages.keys(), ...stored]), (key) =>
        this.#cache.update<Page>(key, (current) =>
          jsonEqual(current?.value, pages.get(key)) ? undefined : (pages.get(key) ?? null),
        ),
      ),
    );
  }

  #publishSoon(): void {
    this.#queue?.addAfter(this.#key, PUBLISH_DELAY_MS + this.#local.size / TUNNELS_PER_MS);
  }

  #others(): StoredReplica[] {
    return [...this.#replicas.values()].filter(({ key }) => key !== this.#key);
  }

  #holders(clusterUid: string): StoredReplica[] {
    return this.#others()
      .filter((peer) => peer.clusters.has(clusterUid) && peer.isAlive)
      .sort((a, b) => b.seenAt - a.seenAt);
  }

  #absorb({ key, current }: Pick<CacheChange, 'key' | 'current'>): void {
    const leaseKey = key.split('/', 2).join('/');
    const replica = this.#replicas.get(leaseKey) ?? new StoredReplica(leaseKey);
    replica.absorb(key, current?.value as Page | undefined);
    if (replica.pages.size > 0) this.#replicas.set(leaseKey, replica);
    else this.#replicas.delete(leaseKey);
    if (key === leaseKey && key !== this.#key) this.#noteHeard(replica);
  }

  #noteHeard({ lease, clusters }: StoredReplica): void {
    if (lease) for (const uid of clusters.keys()) this.#lastHeard.set(uid, lease.renewedAt);
  }
}
