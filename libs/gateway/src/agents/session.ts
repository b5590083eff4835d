import {
  ANNOTATION,
  parseAgentMessage,
  type AgentMessage,
  type Facts,
  type HubMessage,
  type ObjectKey,
  type Settings,
} from '@umbra/api';
import { STORE_ID_KEY, type Objects, type WatchCache } from '@umbra/apiserver';
import { writeConnected } from '@umbra/controllers';
import { capacityKey, differencesKey, type BoundIndex, type DeliveryIndex } from '@umbra/delivery';
import { jsonEqual, messageOf, type Json } from '@umbra/kube';
import { sleep, type TimeSlicer } from '@umbra/runtime';
import type { Logger } from 'pino';
import type { Presence } from '../replicas/presence.js';
import type { AgentConnection, Connect } from './connection.js';
import { isPassing, type Intake } from './intake.js';
import { OrderFeed, type OrderFeedOptions } from './order-feed.js';
import { receiptsFor } from './receipts.js';

/** What all the sessions of a replica share. */
export type SessionOptions = {
  cache: WatchCache;
  objects: Objects;
  index: DeliveryIndex;
  bound: BoundIndex;
  presence: Presence;
  intake: Intake;
  feed: OrderFeedOptions;
  /** Each has a line of its own, so that a flood of reports holds up no edit. */
  slicers: Record<'orders' | 'reports', TimeSlicer>;
  settings(clusterUid: string): Omit<Settings, 'acceptedHold'>;
  /** What agents should verify the hub by, if a rotation of its CA has changed that. */
  rotatedTrust?: () => string | undefined;
  log: Logger;
};

/** Who an agent has proved to be. */
export type AgentIdentity = { clusterUid: string; joinKey: string };

const RETRY_MS = 500;

/** Most agents have the same settings, and their sessions share one copy. */
let lastSettings: Settings | undefined;

/** One connection from one agent. */
export class AgentSession {
  readonly tunnel: AgentConnection;
  readonly #options: SessionOptions;
  readonly #agent: AgentIdentity;
  /** The latest message of each type that is yet to be handled, which bounds what an agent can make the hub hold. */
  readonly #inbox = new Map<AgentMessage['type'], AgentMessage>();
  #feed: OrderFeed | undefined;
  #facts: Facts | undefined;
  #settings: Settings | undefined;
  #working = false;
  #open = true;

  constructor(options: SessionOptions, agent: AgentIdentity, connect: Connect) {
    this.#options = options;
    this.#agent = agent;
    this.tunnel = connect({
      // A hello does not wait for other agents' reports.
      defer: (deliver) => (this.#feed ? options.intake.line.join(deliver) : void options.slicers.reports.run(deliver)),
      onMessage: (message) => this.#receive(parseAgentMessage(message)),
    });
    void this.tunnel.closed.then(() => (this.#open = false));
  }

  mark(keys: readonly ObjectKey[]): void {
    this.#feed?.mark(keys);
  }

  reported(key: ObjectKey): void {
    this.#feed?.reported(key);
  }

  /** To be called when its Cluster or the fleet's settings have changed. */
  review(): void {
    const cluster = this.#options.index.clusters.get(this.#agent.clusterUid);
    if (cluster?.record.value.object.metadata.annotations?.[ANNOTATION.joinKey] !== this.#agent.joinKey) {
      return this.tunnel.close(cluster ? 'another agent has joined as this Cluster' : 'the Cluster was deleted');
    }
    if (!this.#settings) return;
    const settings = this.#currentSettings();
    if (!jsonEqual(settings, this.#settings)) this.#send({ type: 'settings', settings: (this.#settings = settings) });
    // The leader may have marked the cluster offline just as it connected here. Storing its facts again undoes that.
    if (this.#facts && cluster.status.lastContact !== undefined && !this.#inbox.has('facts'))
      this.#receive({ type: 'facts', facts: this.#facts });
  }

  #send(message: HubMessage): void {
    this.tunnel.send(message);
  }

  #currentSettings(): Settings {
    const { annotations } =
      this.#options.index.clusters.get(this.#agent.clusterUid)?.record.value.object.metadata ?? {};
    const settings = {
      ...this.#options.settings(this.#agent.clusterUid),
      acceptedHold: annotations?.[ANNOTATION.acceptHub],
    };
    if (!lastSettings || !jsonEqual(settings, lastSettings)) lastSettings = settings;
    return lastSettings;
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
          if (!isPassing(error)) {
            this.#options.log.warn(
              { cluster: this.#agent.clusterUid, type, err: error },
              "gave up on an agent's message",
            );
            // The agent waits for an answer to these two, and starts afresh on a new connection.
            if (type === 'hello' || type === 'reports') this.tunnel.close('the hub cannot take its message');
            break;
          }
          this.#options.log.debug(
            { cluster: this.#agent.clusterUid, type, reason: messageOf(error) },
            "cannot store an agent's message",
          );
          await sleep(RETRY_MS * (1 + Math.random()));
        }
      }
    }
    this.#working = false;
  }

  async #handle(message: AgentMessage): Promise<void> {
    const { clusterUid } = this.#agent;
    const cluster = this.#options.index.clusters.get(clusterUid);
    if (!cluster) return;
    if ((message.type === 'hello') !== !this.#feed) return this.tunnel.close('hello must come first, and once');
    switch (message.type) {
      case 'hello':
        if (message.clusterId === cluster.id) {
          await this.#options.cache.sync();
          await this.#sendReceipts();
          return this.#options.slicers.orders.run(() => this.#welcome(message.stamps));
        }
        return this.tunnel.close(
          `this identity belongs to the cluster with ID ${cluster.id}, not ${message.clusterId}`,
        );
      case 'facts':
        await writeConnected(this.#options.objects, cluster, (this.#facts = message.facts));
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
        await this.#options.intake.take(clusterUid, message);
        return this.#send({ type: 'stored' });
    }
  }

  async #store(key: string, value: Json | undefined): Promise<void> {
    await this.#options.cache.update<Json>(key, (current) =>
      jsonEqual(current?.value, value) ? undefined : (value ?? null),
    );
  }

  async #sendReceipts(): Promise<void> {
    const receipts = receiptsFor(this.#options.index, this.#options.bound, this.#agent.clusterUid);
    const sendNext = (): boolean => {
      const { value } = receipts.next();
      if (value) this.#send(value);
      return value !== undefined;
    };
    while (this.#open && (await this.#options.slicers.orders.run(sendNext))) await this.tunnel.drained();
  }

  #welcome(stamps: [ObjectKey, string][]): void {
    const { cache, presence } = this.#options;
    const { clusterUid } = this.#agent;
    if (!this.#open) return;
    const storeId = cache.get<{ id: string }>(STORE_ID_KEY)?.value.id ?? '';
    this.#send({
      type: 'welcome',
      storeId,
      revision: cache.revision,
      settings: (this.#settings = this.#currentSettings()),
    });
    this.#feed = new OrderFeed(this.#options.feed, clusterUid, this.tunnel, stamps);
    presence.attach(clusterUid, this.tunnel);
  }
}
