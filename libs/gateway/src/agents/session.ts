import { setTimeout as sleep } from 'node:timers/promises';
import {
  ANNOTATION,
  parseAgentMessage,
  type AgentMessage,
  type Facts,
  type HubMessage,
  type ObjectKey,
  type Settings,
} from '@umbra/api';
import { jsonEqual, messageOf, type Json } from '@umbra/kube';
import { Tunnel } from '@umbra/tunnel';
import type { WebSocket } from 'ws';
import type { Fleet } from '../../../fleet/src/context.js';
import { capacityKey, differencesKey, STORE_ID_KEY } from '../../../delivery/src/schema.js';
import { writeConnected } from '../../../controllers/src/status/cluster-status.js';
import { Intake } from './intake.js';
import { OrderFeed } from './order-feed.js';
import { receiptsFor } from './receipts.js';

export type SessionOptions = {
  clusterUid: string;
  joinKey: string;
  keepAliveMs: number;
  settings(): Omit<Settings, 'acceptedHold'>;
};

const RETRY_MS = 500;

/** One connection from one agent. */
export class AgentSession {
  readonly tunnel: Tunnel;
  readonly #fleet: Fleet;
  readonly #options: SessionOptions;
  readonly #intake: Intake;
  /** The latest message of each type that is yet to be handled, which bounds what an agent can make the hub hold. */
  readonly #inbox = new Map<AgentMessage['type'], AgentMessage>();
  #feed: OrderFeed | undefined;
  #facts: Facts | undefined;
  #settings: Settings | undefined;
  #working = false;
  #open = true;

  constructor(fleet: Fleet, socket: WebSocket, options: SessionOptions) {
    this.#fleet = fleet;
    this.#options = options;
    this.#intake = new Intake(fleet, options.clusterUid);
    this.tunnel = new Tunnel(socket, {
      side: 'hub',
      keepAliveMs: options.keepAliveMs,
      defer: (deliver) => void fleet.turns.reports.take(deliver),
      onMessage: (message) => this.#receive(parseAgentMessage(message)),
    });
    void this.tunnel.closed.then(() => (this.#open = false));
  }

  mark(keys: readonly ObjectKey[]): void {
    this.#feed?.mark(keys);
  }

  /** To be called when its Cluster or the fleet's settings have changed. */
  review(): void {
    const cluster = this.#fleet.index.clusters.get(this.#options.clusterUid);
    if (cluster?.record.value.object.metadata.annotations?.[ANNOTATION.joinKey] !== this.#options.joinKey) {
      return this.tunnel.close(cluster ? 'another agent has joined as this Cluster' : 'the Cluster was deleted');
    }
    if (!this.#settings) return;
    const settings = this.#currentSettings();
    if (!jsonEqual(settings, this.#settings)) this.#send({ type: 'settings', settings: (this.#settings = settings) });
    // The leader may have given the cluster up just as it connected here.
    if (this.#facts && cluster.status.lastContact !== undefined && !this.#inbox.has('facts'))
      this.#receive({ type: 'facts', facts: this.#facts });
  }

  #send(message: HubMessage): void {
    this.tunnel.send(message);
  }

  #currentSettings(): Settings {
    const { annotations } =
      this.#fleet.index.clusters.get(this.#options.clusterUid)?.record.value.object.metadata ?? {};
    return { ...this.#options.settings(), acceptedHold: annotations?.[ANNOTATION.acceptHub] };
  }

  #receive(message: AgentMessage | undefined): void {
    if (!message) return;
    if (message.type === 'reports' && this.#inbox.has('reports'))
      throw new Error('a batch of reports came before the last was stored');
    this.#inbox.set(message.type, message);
    if (!this.#working) void this.#work();
  }

  /** While the store is down it keeps trying, and the agent, which waits for its answer, keeps merging. */
  async #work(): Promise<void> {
    this.#working = true;
    for (const [type, message] of this.#inbox) {
      this.#inbox.delete(type);
      for (let done = false; !done && this.#open;) {
        try {
          await this.#handle(message);
          done = true;
        } catch (error) {
          this.#fleet.log.debug(
            { cluster: this.#options.clusterUid, type, reason: messageOf(error) },
            "cannot store an agent's message",
          );
          await sleep(RETRY_MS * (1 + Math.random()));
        }
      }
    }
    this.#working = false;
  }

  async #handle(message: AgentMessage): Promise<void> {
    const { clusterUid } = this.#options;
    const cluster = this.#fleet.index.clusters.get(clusterUid);
    if (!cluster) return;
    if ((message.type === 'hello') !== !this.#feed) return this.tunnel.close('hello must come first, and once');
    switch (message.type) {
      case 'hello':
        if (message.clusterId === cluster.id) {
          await this.#fleet.cache.sync();
          await this.#sendReceipts();
          return this.#fleet.turns.orders.take(() => this.#welcome(message.stamps));
        }
        return this.tunnel.close(
          `this identity belongs to the cluster with ID ${cluster.id}, not ${message.clusterId}`,
        );
      case 'facts':
        await writeConnected(this.#fleet, cluster, (this.#facts = message.facts));
        return message.facts.hold ? undefined : this.#store(differencesKey(clusterUid), undefined);
      case 'capacity':
        return this.#store(capacityKey(clusterUid), { nodes: message.nodes });
      case 'differences':
        return this.#store(differencesKey(clusterUid), {
          differences: message.differences,
          total: message.total,
          challenge: this.#facts?.hold?.challenge,
        });
      case 'reports':
        await this.#intake.take(message);
        return this.#send({ type: 'stored' });
    }
  }

  async #store(key: string, value: Json | undefined): Promise<void> {
    await this.#fleet.cache.update<Json>(key, (current) =>
      jsonEqual(current?.value, value) ? undefined : (value ?? null),
    );
  }

  async #sendReceipts(): Promise<void> {
    const receipts = receiptsFor(this.#fleet, this.#options.clusterUid);
    const sendNext = (): boolean => {
      const { value } = receipts.next();
      if (value) this.#send(value);
      return value !== undefined;
    };
    while (this.#open && (await this.#fleet.turns.orders.take(sendNext))) await this.tunnel.drained();
  }

  #welcome(stamps: [ObjectKey, string][]): void {
    const { cache, presence } = this.#fleet;
    const { clusterUid } = this.#options;
    if (!this.#open) return;
    const storeId = cache.get<{ id: string }>(STORE_ID_KEY)?.value.id ?? '';
    this.#send({
      type: 'welcome',
      storeId,
      revision: cache.revision,
      settings: (this.#settings = this.#currentSettings()),
    });
    this.#feed = new OrderFeed(this.#fleet, clusterUid, this.tunnel, stamps);
    presence.attach(clusterUid, this.tunnel);
  }
}
