import { generateKeyPairSync, randomInt, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext, type SecureContext } from 'node:tls';
import {
  ABILITIES,
  ANNOTATION,
  VERSION,
  type AgentMessage,
  type HubMessage,
  type ObjectKey,
  type Order,
  type ProxyRequest,
  type Receipt,
} from '@umbra/api';
import { Client } from '@umbra/client';
import type { KubeObject } from '@umbra/kube';
import { dial, reconnectDelayMs, Reporter, requestCertificate } from '@umbra/agent';
import { Tunnel, type TunnelStream } from '@umbra/tunnel';
import { running, someQuirks } from './running.js';

/** What all the agents of a fleet have done between them. */
export type Tally = {
  /** Agents that are connected, and have been told that no more orders wait. */
  current: number;
  orders: number;
  byKey: Map<ObjectKey, number>;
  lastOrderAt: number;
  disconnections: number;
};

/** Gives the JSON with which some real cluster answers a GET. */
export type Answers = (request: ProxyRequest) => Promise<string>;

/** Each dial goes to one of `urls` at random, as through a load balancer. */
export type Surroundings = { urls: string[]; ca: string; tally: Tally; signal: AbortSignal; answers?: Answers };

const KEEP_ALIVE_MS = 10_000;
const FACTS = {
  kubernetesVersion: 'simulated',
  agentVersion: VERSION,
  nodes: 3,
  readyNodes: 3,
  abilities: Object.keys(ABILITIES),
};

/** One copy of each ordered object serves all agents, so that collecting their garbage takes less of the hub's cores. */
const ordered = new Map<string, KubeObject>();

/** An agent with no cluster. It joins, dials and reports with the real agent's code, and applies nothing. */
export class SimulatedAgent {
  readonly #name: string;
  readonly #surroundings: Surroundings;
  readonly #clusterId = randomUUID();
  readonly #reporter = new Reporter();
  readonly #stamps = new Map<ObjectKey, string>();
  readonly #quirks = someQuirks();
  #spreadMs = 0;

  constructor(name: string, surroundings: Surroundings) {
    this.#name = name;
    this.#surroundings = surroundings;
  }

  /** Resolves once it has its certificate. It then stays connected until the signal aborts. */
  async join(token: string): Promise<void> {
    const { ca, signal } = this.#surroundings;
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const key = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
    const annotations = { [ANNOTATION.joinName]: this.#name, [ANNOTATION.joinId]: this.#clusterId };
    const hub = Client.fromServer({ server: this.#someUrl(), ca, token });
    const cert = await requestCertificate(hub, { name: `join-${this.#name}`, key, annotations, signal }).finally(() =>
      hub.close(),
    );
    void this.#stayConnected({ secureContext: createSecureContext({ ca, cert, key }) });
  }

  #someUrl(): string {
    const { urls } = this.#surroundings;
    return urls[randomInt(urls.length)] ?? '';
  }

  async #stayConnected(credentials: { secureContext: SecureContext }): Promise<void> {
    const { ca, signal } = this.#surroundings;
    for (let failures = 0; !signal.aborted; failures++) {
      const socket = await dial(
        { url: this.#someUrl(), ca, agent: undefined },
        credentials,
        signal,
        this.#spreadMs,
      ).catch(() => undefined);
      if (socket) {
        await this.#converse(socket);
        failures = 0;
      }
      await sleep(reconnectDelayMs(failures, this.#spreadMs));
    }
  }

  async #converse(socket: Awaited<ReturnType<typeof dial>>): Promise<void> {
    const { tally } = this.#surroundings;
    const reports: Receipt[] = [];
    let isCurrent = false;
    const send = (message: AgentMessage): void => tunnel.send(message);
    const receive = (message: HubMessage): void => {
      if (message.type === 'receipts') reports.push(...message.reports);
      if (message.type === 'stored') this.#reporter.stored();
      if ('settings' in message) {
        this.#reporter.batchBytes = message.settings.reportBytes;
        this.#spreadMs = message.settings.reconnectMs;
      }
      if (message.type === 'welcome') {
        this.#reporter.connect({ reports: reports.splice(0), bound: [] }, send);
        send({ type: 'facts', facts: FACTS });
      }
      if (message.type !== 'orders') return;
      for (const order of message.orders) this.#obey(order);
      if (message.complete && !isCurrent) tally.current++;
      isCurrent ||= message.complete;
    };
    const tunnel: Tunnel = new Tunnel(socket, {
      side: 'agent',
      keepAliveMs: KEEP_ALIVE_MS,
      onMessage: (message) => receive(message as HubMessage),
      onStream: (stream) => void this.#answer(stream).catch(() => stream.destroy()),
    });
    send({ type: 'hello', clusterId: this.#clusterId, stamps: [...this.#stamps] });
    await tunnel.closed;
    this.#reporter.disconnect();
    tally.disconnections++;
    if (isCurrent) tally.current--;
  }

  async #answer(stream: TunnelStream): Promise<void> {
    const body = await this.#surroundings.answers?.(stream.header as ProxyRequest);
    stream.on('error', () => undefined).resume();
    stream.respond({ status: body === undefined ? 502 : 200, headers: { 'content-type': 'application/json' } });
    stream.end(body);
  }

  #obey(order: Order): void {
    const { tally } = this.#surroundings;
    const { key, stamp } = order;
    this.#stamps.set(key, stamp);
    // The RBAC for the hub's administrators is reported like the rest, but is not what a run waits for.
    if (order.action !== 'apply' || !order.access) tally.orders++;
    tally.byKey.set(key, (tally.byKey.get(key) ?? 0) + 1);
    tally.lastOrderAt = performance.now();
    if (order.action !== 'apply') return;
    const { digest, templateUid } = order;
    if (!ordered.has(digest)) ordered.set(digest, order.object);
    const object = running(ordered.get(digest) ?? order.object, this.#reporter.receiptOf(key), this.#quirks);
    const { uid, resourceVersion: version } = object.metadata;
    this.#reporter.report({
      object,
      receipt: { key, digest, templateUid, state: 'Applied', uid, version, fields: digest },
    });
  }
}
