import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { Authority, createAuthority, HUB_USER } from '@umbra/access';
import { ANNOTATION, UMBRA_API, type Cluster, type Difference } from '@umbra/api';
import { collectionOf, PagedStore, WatchCache, type ObjectRecord, type PageSizes } from '@umbra/apiserver';
import { ensureNamespace } from '@umbra/controllers';
import { compaction, isSeldomRead, KIND, LEADER_KEY, PAGED, type Differences } from '@umbra/delivery';
import { hasCode, unavailable, type KubeObject, type Labels } from '@umbra/kube';
import { Metrics } from '@umbra/runtime';
import { pino } from 'pino';
import { ensureStoreId } from '../bootstrap.js';
import { assembleReplica } from '../replica.js';
import { Caller, type Running } from './caller.js';
import { Clock } from './clock.js';
import { cluster as clusterNamed } from './manifests.js';
import { MemoryStore, type StoreConnection } from './memory-store.js';
import { ScriptedAgent } from './scripted-agent.js';
import { ScriptedCharts } from './scripted-charts.js';

export type WorldOptions = {
  /** Each cluster's labels, by name. */
  clusters: Record<string, Labels>;
  /** With more than one, the store is shared and the replicas elect a leader. */
  replicas?: number;
  pageSizes?: PageSizes;
};

/** With these, the records of even a few clusters are stored in pages. */
export const TINY_PAGES: PageSizes = { wholeBytes: 100, pageBytes: 96 };

type Process = Running & { connection: StoreConnection; stop: AbortController };

const NAMESPACES = ['shop'];
const AUTHORITY = new Authority(await createAuthority());

/** A hub's real components over a store in memory, a clock that the test moves, and scripted agents. */
export class World {
  /** A scenario may lower it. */
  readonly quota = { objects: Infinity, mebibytes: Infinity };
  /** For replicas that start from now on. */
  divideFrom = 1;
  readonly charts = new ScriptedCharts();
  readonly clock = new Clock();
  readonly store: MemoryStore;
  readonly agents = new Map<string, ScriptedAgent>();
  /** What the hub has logged as a warning or worse. */
  readonly warnings: string[] = [];
  /** The replica that an agent dials, by its place in the order of joining. */
  route = (position: number): number => position;
  readonly #replicas: (Process | undefined)[] = [];
  readonly #log = pino({ level: 'warn' }, { write: (line) => void this.warnings.push(line) });

  private constructor(
    readonly replicaCount: number,
    readonly pageSizes?: PageSizes,
  ) {
    this.store = new MemoryStore(replicaCount > 1);
  }

  /** There can be one world at a time, since it owns the clock. Call `end` when done. */
  static async create({ clusters, replicas = 1, pageSizes }: WorldOptions): Promise<World> {
    const world = new World(replicas, pageSizes);
    for (let index = 0; index < replicas; index++) await world.startReplica(index);
    for (const name of NAMESPACES) await world.clock.finish(ensureNamespace(world.replica().objects, name));
    for (const [name, labels] of Object.entries(clusters)) await world.join(name, labels);
    return world;
  }

  async end(): Promise<void> {
    for (const agent of this.agents.values()) agent.stop();
    this.#replicas.forEach((_replica, index) => this.crash(index));
    // Work that is winding down would otherwise set real timers.
    await this.clock.advance(0);
    this.clock.uninstall();
  }

  /** The replica with that index or, if it is down, the next that runs. */
  replica(index = 0): Process {
    const running = this.#nextRunning(index);
    if (!running) throw unavailable('no replica is running');
    return running;
  }

  /** The index of the replica that holds the lease, as far as the store knows. */
  get leader(): number {
    const lease = this.store.entries.get(LEADER_KEY)?.value ?? '';
    return Math.max(
      0,
      this.#replicas.findIndex((replica) => replica && lease.includes(replica.id)),
    );
  }

  events(): KubeObject[] {
    return Array.from(this.replica().cache.list<ObjectRecord>(collectionOf(KIND.event)), ({ value }) => value.object);
  }

  caller(name: string, replica = 0): Caller {
    return new Caller(name, () => this.replica(replica));
  }

  agent(name: string): ScriptedAgent {
    const agent = this.agents.get(name);
    if (!agent) throw new Error(`no cluster is named ${name}`);
    return agent;
  }

  async startReplica(index: number): Promise<void> {
    if (this.#replicas[index]) return;
    const [connection, stop, log] = [this.store.connect(), new AbortController(), this.#log];
    const { signal } = stop;
    setMaxListeners(0, signal);
    const store = new PagedStore(connection, PAGED, this.pageSizes);
    const cache = await WatchCache.open(store, {
      signal,
      compact: compaction(),
      isSeldomRead,
      onError: (err) => log.warn({ err }, 'cannot follow'),
    });
    await this.clock.finish(ensureStoreId(cache));
    const options = { store, cache, metrics: new Metrics('umbra_hub'), log, address: { url: '' } };
    const { quota, divideFrom } = this;
    const replica = assembleReplica({ ...options, quota, divideFrom, createCharts: () => this.charts }, signal);
    void replica.takePart({ authority: () => AUTHORITY, agentCertLifetimeMs: 0, peerUrl: undefined }, signal);
    this.#replicas[index] = { ...replica, cache, connection, stop };
  }

  /** As `kill -9` would: writes that are on their way are lost, and no lease is handed on. */
  crash(index: number): void {
    const replica = this.#replicas[index];
    this.#replicas[index] = undefined;
    void replica?.connection.close();
    replica?.stop.abort();
    replica?.sessions.close('the hub crashed');
  }

  /** Makes the Cluster as a signed join does, and starts its agent. Agents take turns among the replicas. */
  async join(name: string, labels: Labels = {}): Promise<ScriptedAgent> {
    const position = this.agents.size;
    const [clusterId, joinKey] = [randomUUID(), name];
    const { objects } = this.replica();
    const metadata = { name, labels, annotations: { [ANNOTATION.joinKey]: joinKey } };
    const cluster = { apiVersion: UMBRA_API, kind: 'Cluster', metadata, spec: { clusterId } };
    const { uid: clusterUid = '' } = (await this.clock.finish(objects.create(cluster, HUB_USER))).metadata;
    await this.clock.finish(ensureNamespace(objects, `cluster-${name}`));
    const agent = new ScriptedAgent(
      { clusterUid, joinKey, clusterId },
      () => this.#nextRunning(this.route(position))?.sessions,
    );
    this.agents.set(name, agent);
    agent.start();
    return agent;
  }

  /**
   * An administrator runs `kubectl umbra accept --yes`, for these clusters or for all. Gives the differences of each
   * that was accepted. One whose agent has yet to report its hold and its differences is passed over.
   */
  async acceptRestore(names: Iterable<string> = this.agents.keys()): Promise<Record<string, Difference[]>> {
    const admin = this.caller('admin');
    const accepted: Record<string, Difference[]> = {};
    const accept = async (name: string): Promise<void> => {
      const cluster = clusterNamed(name);
      if (!((await admin.get(cluster)) as Cluster | undefined)?.status?.hold) return;
      const { challenge, differences } = (await admin.view(cluster, 'differences')) as Differences;
      await admin.patch(cluster, { metadata: { annotations: { [ANNOTATION.acceptHub]: challenge } } });
      accepted[name] = differences;
    };
    for (const name of names) {
      await this.clock.finish(accept(name)).catch((error: unknown) => {
        if (!hasCode(error, 404)) throw error;
      });
    }
    return accepted;
  }

  #nextRunning(index: number): Process | undefined {
    return this.#replicas[index % this.replicaCount] ?? this.#replicas.find((replica) => replica);
  }
}
