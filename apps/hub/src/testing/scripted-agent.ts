import {
  ABILITIES,
  keyOf,
  parseKey,
  VERSION,
  type AgentMessage,
  type Difference,
  type Facts,
  type HubMessage,
  type ObjectKey,
  type Order,
  type Report,
  type Settings,
} from '@umbra/api';
import type { AgentConnection, AgentIdentity, Connect, Sessions } from '@umbra/gateway';
import { numberAt, traitsOf } from '@umbra/interpreter';
import { jsonEqual, type JsonObject, type KubeObject } from '@umbra/kube';
import { ScriptedHold } from './scripted-hold.js';

/** What a scenario has an agent say of an object that it is told to apply. */
export type Verdict = 'healthy' | 'unhealthy' | 'failed' | 'refused';

/** An order as it arrived, with the store revision that the hub decided it from, and what the agent had until then. */
export type Received = { order: Order; revision: number; at: number; had?: KubeObject };

export const FACTS = {
  kubernetesVersion: 'scripted',
  agentVersion: VERSION,
  abilities: Object.keys(ABILITIES),
  nodes: 1,
  readyNodes: 1,
};

/** The status that the hub reads a claim's, a Job's or a Deployment's health from. Other kinds are reported with none. */
function statusOf(object: KubeObject, verdict: Verdict): JsonObject | undefined {
  if (object.kind === 'PersistentVolumeClaim') return { phase: verdict === 'healthy' ? 'Bound' : 'Pending' };
  if (object.kind === 'Job') {
    const type = verdict === 'failed' ? 'Failed' : 'Complete';
    return verdict === 'unhealthy' ? { active: 1 } : { conditions: [{ type, status: 'True', reason: type }] };
  }
  if (object.kind !== 'Deployment') return undefined;
  const replicas = numberAt(object, 'spec.replicas', 1);
  const ready = verdict === 'healthy' ? replicas : 0;
  return { observedGeneration: 1, replicas, updatedReplicas: replicas, readyReplicas: ready, availableReplicas: ready };
}

function deletes({ key, onRemove }: Extract<Order, { action: 'remove' }>): boolean {
  return onRemove === 'Delete' || (!onRemove && !traitsOf(parseKey(key).groupKind).holdsData);
}

/** The other party of the agent protocol: it receives orders and sends reports. It has no cluster, only a list. */
export class ScriptedAgent {
  redialMs = 500;
  /** What it has been told to apply, and has not been told to delete since. */
  readonly objects = new Map<ObjectKey, KubeObject>();
  readonly orders = new Map<ObjectKey, Order>();
  readonly received: Received[] = [];
  /** Each change to `objects`, such as `create ConfigMap/shop/settings`. */
  readonly writes: string[] = [];
  verdictOn: (object: KubeObject) => Verdict = () => 'healthy';
  facts: Facts = FACTS;
  /** How long its reports take to reach the hub. */
  reportDelayMs = 1;
  readonly #identity: AgentIdentity & { clusterId: string };
  readonly #findHub: () => Sessions | undefined;
  readonly #reports = new Map<ObjectKey, Report>();
  readonly #due = new Set<ObjectKey>();
  readonly #hold = new ScriptedHold();
  #link: { send(message: AgentMessage): void; close(reason: string): void } | undefined;
  #session = { isWelcome: false, hasAllOrders: false, awaitsAnswer: false };
  #isRunning = false;

  constructor(identity: AgentIdentity & { clusterId: string }, findHub: () => Sessions | undefined) {
    this.#identity = identity;
    this.#findHub = findHub;
  }

  /** Set while it distrusts the hub's store. It then takes orders, and carries out none. */
  get hold(): Facts['hold'] {
    return this.#hold.current;
  }

  get(object: KubeObject): KubeObject | undefined {
    return this.objects.get(keyOf(object));
  }

  has(object: KubeObject): boolean {
    return this.objects.has(keyOf(object));
  }

  orderFor(object: KubeObject): Order | undefined {
    return this.orders.get(keyOf(object));
  }

  start(): void {
    this.#isRunning = true;
    this.#dial();
  }

  /** Like a process that ends, it forgets its orders and whatever it had yet to report. */
  stop(): void {
    this.#isRunning = false;
    this.disconnect();
    for (const memory of [this.orders, this.#reports, this.#due]) memory.clear();
  }

  /** Messages that are on their way are lost. It dials again by itself. */
  disconnect(): void {
    this.#link?.close('the connection was lost');
  }

  send(message: AgentMessage): void {
    this.#link?.send(message);
  }

  /** Its cluster's own operator freezes or thaws it. */
  freeze(frozen: boolean): void {
    this.facts = { ...this.facts, frozen };
    this.#sendFacts();
  }

  /** Someone deletes the object by hand. */
  lose(object: KubeObject): void {
    this.objects.delete(keyOf(object));
    this.reconsider();
  }

  /** Goes through its orders again, as after `verdictOn` has changed. */
  reconsider(): void {
    for (const order of this.orders.values()) this.#obey(order);
  }

  #dial(): void {
    if (!this.#isRunning || this.#link) return;
    const sessions = this.#findHub();
    if (!sessions) return void setTimeout(() => this.#dial(), this.redialMs);
    this.#session = { isWelcome: false, hasAllOrders: false, awaitsAnswer: false };
    sessions.accept(this.#identity, (receiver) => this.#connect(receiver));
    const stamps = [...this.orders.values()].map(({ key, stamp }): [ObjectKey, string] => [key, stamp]);
    this.send({ type: 'hello', clusterId: this.#identity.clusterId, stamps });
  }

  /** Both ways, a message goes through JSON and arrives in a later turn, as it would over a socket. */
  #connect(receiver: Parameters<Connect>[0]): AgentConnection {
    let end: (reason: string) => void = () => undefined;
    const carry = (message: object | string, delayMs: number, deliver: (message: unknown) => void): void => {
      const text = typeof message === 'string' ? message : JSON.stringify(message);
      setTimeout(() => this.#link === link && deliver(JSON.parse(text)), delayMs);
    };
    const link = {
      send: (message: AgentMessage) =>
        carry(message, message.type === 'reports' ? this.reportDelayMs : 1, (parsed) => receiver.onMessage(parsed)),
      close: (reason: string) => {
        if (this.#link !== link) return;
        this.#link = undefined;
        end(reason);
        setTimeout(() => this.#dial(), this.redialMs);
      },
    };
    this.#link = link;
    return {
      send: (message) => carry(message, 1, (parsed) => this.#receive(parsed as HubMessage)),
      close: link.close,
      closed: new Promise((resolve) => (end = resolve)),
      drained: () => Promise.resolve(),
      lastHeardAt: Date.now(),
      streamCount: 0,
      open: () => {
        throw new Error('a scripted agent has no cluster to proxy to');
      },
    };
  }

  #receive(message: HubMessage): void {
    if (message.type === 'receipts') {
      for (const receipt of message.reports)
        if (!this.#reports.has(receipt.key)) this.#reports.set(receipt.key, receipt);
    } else if (message.type === 'welcome') {
      this.#session.isWelcome = true;
      for (const key of this.orders.keys()) this.#due.add(key);
      this.#hold.meet(message.storeId, message.revision);
      this.#adopt(message.settings);
    } else if (message.type === 'settings') {
      if (this.hold) this.#adopt(message.settings);
    } else if (message.type === 'stored') {
      this.#session.awaitsAnswer = false;
    } else if (message.type === 'orders') {
      this.#hold.note(message.revision);
      for (const key of message.forget) for (const memory of [this.orders, this.#reports]) memory.delete(key);
      for (const order of message.orders) {
        this.received.push({
          order,
          revision: message.revision,
          at: Date.now(),
          had: this.objects.get(order.key),
        });
        this.orders.set(order.key, order);
      }
      const isFirstWhole = message.complete && !this.#session.hasAllOrders;
      this.#session.hasAllOrders ||= message.complete;
      for (const order of isFirstWhole ? this.orders.values() : message.orders) this.#obey(order);
      if (this.hold && this.#session.hasAllOrders) this.#sendDifferences();
    }
    this.#flush();
  }

  #adopt({ acceptedHold }: Settings): void {
    if (this.#hold.accept(acceptedHold)) this.reconsider();
    this.#sendFacts();
  }

  #sendFacts(): void {
    this.send({ type: 'facts', facts: { ...this.facts, hold: this.hold } });
  }

  #sendDifferences(): void {
    const differences = [...new Set([...this.orders.keys(), ...this.objects.keys()])].sort().flatMap((key) => {
      const change = this.#changeTo(key);
      return change ? { key, change } : [];
    });
    this.send({ type: 'differences', differences: differences.slice(0, 500), total: differences.length });
  }

  /** What ending the hold would do to an object. */
  #changeTo(key: ObjectKey): Difference['change'] | undefined {
    const [order, present] = [this.orders.get(key), this.objects.get(key)];
    if (order?.action === 'apply') return jsonEqual(present, order.object) ? undefined : present ? 'Update' : 'Create';
    if (!present || order?.action === 'hold') return undefined;
    return order && deletes(order) ? 'Remove' : 'Orphan';
  }

  #obey(order: Order): void {
    if (this.hold) return;
    const { key } = order;
    const present = this.objects.get(key);
    if (order.action === 'apply' && this.#mayApply(order)) {
      const verdict = this.verdictOn(order.object);
      const live = verdict === 'refused' ? present : order.object;
      this.#write(key, live);
      this.#report({
        key,
        digest: order.digest,
        templateUid: order.templateUid,
        ...(verdict === 'refused' ? { state: 'Failed', message: 'the cluster refused it' } : { state: 'Applied' }),
        uid: live && key.slice(-100),
        object: live && JSON.stringify({ ...live, status: statusOf(live, verdict) }),
      });
    } else if (order.action !== 'remove') {
      if (!present && this.#reports.get(key)?.uid) this.#report({ key, digest: '', state: 'Applied' });
    } else if (this.#session.hasAllOrders && this.#link) {
      if (deletes(order)) this.#write(key, undefined);
      this.#report({ key, digest: order.digest, state: 'Removed' });
    }
  }

  #mayApply({ key, digest, ifRunning }: Extract<Order, { action: 'apply' }>): boolean {
    const last = this.#reports.get(key);
    const running = last?.state === 'Removed' ? '' : last?.digest || undefined;
    return ifRunning === undefined || running === undefined || [ifRunning, digest].includes(running);
  }

  #write(key: ObjectKey, object: KubeObject | undefined): void {
    const before = this.objects.get(key);
    if (jsonEqual(before, object)) return;
    if (object) this.objects.set(key, object);
    else this.objects.delete(key);
    this.writes.push(`${before ? (object ? 'update' : 'delete') : 'create'} ${key}`);
  }

  #report(report: Report): void {
    if (jsonEqual(report, this.#reports.get(report.key))) return;
    this.#reports.set(report.key, report);
    this.#due.add(report.key);
    this.#flush();
  }

  #flush(): void {
    if (!this.#link || !this.#session.isWelcome || this.#session.awaitsAnswer || this.#due.size === 0) return;
    const keys = [...this.#due].slice(0, 500);
    for (const key of keys) this.#due.delete(key);
    this.#session.awaitsAnswer = true;
    this.send({
      type: 'reports',
      reports: keys.flatMap((key) => this.#reports.get(key) ?? []),
      bound: [],
      unbound: [],
    });
  }
}
