import type { AgentMessage, BoundReceipt, Facts, HubMessage, Receipt, Settings } from '@umbra/api';
import type { Client } from '@umbra/client';
import { jsonEqual, messageOf } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import { Tunnel } from '@umbra/tunnel';
import type { Logger } from 'pino';
import type { WebSocket } from 'ws';
import type { Abilities } from './abilities.js';
import type { Applier } from './apply/applier.js';
import { findDifferences } from './apply/differences.js';
import type { Writes } from './apply/writes.js';
import { forward } from './forward.js';
import type { Reporter } from './hub/reporter.js';
import type { RestoreGuard } from './hub/restore-guard.js';
import type { AgentMetrics } from './metrics.js';
import type { Binder } from './observe/binder.js';
import type { Survey } from './observe/survey.js';

/** The parts of an agent, which outlive any one connection. */
export type AgentParts = {
  cluster: Client;
  clusterId: string;
  applier: Applier;
  writes: Writes;
  reporter: Reporter;
  binder: Binder;
  survey: Survey;
  abilities: Abilities;
  restoreGuard: RestoreGuard;
  metrics: AgentMetrics;
  log: Logger;
  setInterpreters(specs: Settings['interpreters']): void;
  setTrust(certificates: string | undefined): Promise<void>;
};

const TICK_MS = 1000;
const MIN_CAPACITY_GAP_MS = 3000;
const MAX_DIFFERENCES = 500;
/** The hub's limit. It sends again what is not listed, and that costs no write. */
const MAX_STAMPS = 20_000;

/** One connection to the hub. */
export class Session {
  readonly tunnel: Tunnel;
  readonly #parts: AgentParts;
  readonly #ended = new AbortController();
  readonly #known: { reports: Receipt[]; bound: BoundReceipt[] } = { reports: [], bound: [] };
  /** Messages are handled in turn, since a welcome must be judged before any order that follows it. */
  #handling: Promise<void> = Promise.resolve();
  #settings: Settings | undefined;
  #sentFacts: Facts | undefined;
  #hasAllOrders = false;
  #ordersChanged = false;

  constructor(parts: AgentParts, socket: WebSocket, keepAliveMs: number) {
    this.#parts = parts;
    this.tunnel = new Tunnel(socket, {
      side: 'agent',
      keepAliveMs,
      onMessage: (message) => {
        const handled = this.#handling.then(() =>
          this.#ended.signal.aborted ? undefined : this.#handle(message as HubMessage),
        );
        this.#handling = handled.catch((error: unknown) => this.tunnel.close(`the agent failed: ${messageOf(error)}`));
      },
      onStream: (stream) => {
        parts.metrics.proxied.inc();
        void forward(parts.cluster, stream);
      },
    });
    const stamps = [...parts.applier.orders.values()]
      .slice(0, MAX_STAMPS)
      .map(({ key, stamp }): [string, string] => [key, stamp]);
    this.#send({ type: 'hello', clusterId: parts.clusterId, stamps });
  }

  /** Absent until the hub has welcomed the agent. */
  get settings(): Settings | undefined {
    return this.#settings;
  }

  /** Resolves to the reason why it ended. */
  async run(): Promise<string> {
    const { applier, reporter, restoreGuard } = this.#parts;
    void this.#every(() => this.#tick());
    void this.#watchCapacity();
    const reason = await this.tunnel.closed;
    this.#ended.abort();
    applier.setMode(restoreGuard.hold ? 'held' : 'offline');
    await this.#handling;
    applier.setMode(restoreGuard.hold ? 'held' : 'offline');
    reporter.disconnect();
    return reason;
  }

  #send(message: AgentMessage): void {
    this.tunnel.send(message);
  }

  async #handle(message: HubMessage): Promise<void> {
    const { applier, reporter, restoreGuard } = this.#parts;
    switch (message.type) {
      case 'receipts':
        this.#known.reports.push(...message.reports);
        this.#known.bound.push(...message.bound);
        return;
      case 'welcome':
        await restoreGuard.meet(message.storeId, message.revision);
        reporter.connect({ reports: this.#known.reports.splice(0), bound: this.#known.bound.splice(0) }, (report) =>
          this.#send(report),
        );
        return this.#adopt(message.settings);
      case 'settings':
        return this.#adopt(message.settings);
      case 'orders':
        restoreGuard.note(message.revision);
        applier.receive(message.orders, message.forget);
        this.#ordersChanged = true;
        if (!message.complete || this.#hasAllOrders) return;
        this.#hasAllOrders = true;
        return this.#setMode();
      case 'stored':
        return reporter.stored();
    }
  }

  async #adopt(settings: Settings): Promise<void> {
    this.#parts.setInterpreters(settings.interpreters);
    this.#parts.binder.bindPodsOf(settings.podsOf ?? []);
    this.#parts.reporter.batchBytes = settings.reportBytes;
    this.#parts.reporter.sendsEventReason = settings.takesEventReason === true;
    await this.#parts.setTrust(settings.trust);
    await this.#parts.restoreGuard.accept(settings.acceptedHold);
    this.#settings = settings;
    this.#setMode();
    this.#sendFacts();
  }

  #setMode(): void {
    this.#parts.applier.setMode(
      this.#parts.restoreGuard.hold ? 'held' : this.#hasAllOrders && !this.#ended.signal.aborted ? 'online' : 'offline',
    );
  }

  #sendFacts(): void {
    const { survey, abilities, restoreGuard } = this.#parts;
    const facts = { ...survey.facts, ...abilities.facts, hold: restoreGuard.hold };
    if (!jsonEqual(facts, this.#sentFacts)) this.#send({ type: 'facts', facts: (this.#sentFacts = facts) });
  }

  async #tick(): Promise<number> {
    const { applier, reporter, binder, restoreGuard, writes } = this.#parts;
    if (this.#settings) this.#sendFacts();
    if (!this.#hasAllOrders) return TICK_MS / 10;
    if (restoreGuard.hold && this.#ordersChanged) {
      this.#ordersChanged = false;
      const differences = await findDifferences(applier, writes, reporter).catch((error: unknown) => {
        this.#ordersChanged = true;
        throw error;
      });
      this.#send({
        type: 'differences',
        differences: differences.slice(0, MAX_DIFFERENCES),
        total: differences.length,
      });
    } else if (!restoreGuard.hold && applier.depth === 0) {
      reporter.withdrawStaleBound((root) => !applier.orders.has(root) || binder.isResolved(root));
      if (this.#ordersChanged) applier.trimWatches();
      binder.review((key) => applier.orders.has(key));
      this.#ordersChanged = false;
    }
    return TICK_MS;
  }

  /** Counting pods is dear in a large cluster, so it never takes more than a fiftieth of the time. */
  #watchCapacity(): Promise<void> {
    let sent: unknown;
    return this.#every(async () => {
      if (!this.#settings?.wantsCapacity) return TICK_MS / 2;
      const started = performance.now();
      const nodes = await this.#parts.survey.freeRoom(this.#ended.signal);
      if (sent !== (sent = JSON.stringify(nodes))) this.#send({ type: 'capacity', nodes });
      return Math.max(MIN_CAPACITY_GAP_MS, 50 * (performance.now() - started));
    });
  }

  /** Runs `step`, which says how long to wait, until the session ends. */
  async #every(step: () => Promise<number>): Promise<void> {
    const { signal } = this.#ended;
    while (!signal.aborted) {
      const waitMs = await step().catch((error: unknown) => {
        this.#parts.log.debug({ reason: messageOf(error) }, 'a periodic step failed');
        return TICK_MS;
      });
      await sleep(waitMs, signal);
    }
  }
}
