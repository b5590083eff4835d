import {
  BATCH_BYTES,
  type AgentMessage,
  type Binding,
  type BoundReceipt,
  type BoundReport,
  type ObjectKey,
  type Receipt,
  type Report,
} from '@umbra/api';
import { canonicalJson, jsonEqual, type Json, type KubeObject } from '@umbra/kube';

export type Outcome = { receipt: Receipt; object?: KubeObject; repaired?: string };
/** Why an order is not carried out for now. The hub is told this in place of the receipt's own state. */
export type Obstacle = Required<Pick<Receipt, 'digest' | 'state' | 'message'>>;
/** What the cluster says about an applied object that is not healthy. */
export type Cause = Pick<Receipt, 'message' | 'eventReason'>;
export type BoundObject = { object: KubeObject; bindings: Binding[]; depth: number };

const LINGER_MS = 50;
/** While each wait gathers so many more, it waits again, so that a burst costs the hub few writes of status. */
const GATHERING = { items: 5, maxWaits: 20 };
const MAX_ITEMS = 500;
/** What the hub takes. It is measured as it is stored, as a string inside JSON, where each escape is escaped again. */
const MAX_OBJECT_BYTES = 1536 * 1024;

/** An object that is too large to store is reported without its bulk. */
function encode(object: KubeObject): string {
  const text = JSON.stringify(object);
  if (text.length < MAX_OBJECT_BYTES / 4 || Buffer.byteLength(JSON.stringify(text)) <= MAX_OBJECT_BYTES) return text;
  const { apiVersion, kind, metadata, status } = object;
  const slim = JSON.stringify({ apiVersion, kind, metadata, status });
  return slim.length < MAX_OBJECT_BYTES / 4 ? slim : JSON.stringify({ apiVersion, kind, metadata });
}

const boundReceipt = (key: ObjectKey, { object, bindings }: BoundObject): BoundReceipt => ({
  key,
  version: object.metadata.resourceVersion ?? '',
  bindings,
});

/** Sends the hub what differs from what it has. One batch is in flight at a time, and changes merge meanwhile. */
export class Reporter {
  /** The hub lowers this as its fleet grows. */
  batchBytes = BATCH_BYTES;
  sendsEventReason = false;
  readonly #outcomes = new Map<ObjectKey, Outcome>();
  readonly #obstacles = new Map<ObjectKey, Obstacle>();
  readonly #causes = new Map<ObjectKey, Cause>();
  readonly #bound = new Map<ObjectKey, BoundObject>();
  /** What the hub has, or will once the batch in flight is stored. */
  #hubReports = new Map<ObjectKey, string>();
  #hubBound = new Map<ObjectKey, BoundReceipt>();
  readonly #dueReports = new Set<ObjectKey>();
  readonly #dueBound = new Set<ObjectKey>();
  #send: ((message: AgentMessage) => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #inFlight = false;

  get backlog(): number {
    return this.#dueReports.size + this.#dueBound.size;
  }

  receiptOf(key: ObjectKey): Receipt | undefined {
    return this.#outcomes.get(key)?.receipt;
  }

  /** The hub's receipts stand in for those that this process does not have, which is how an agent remembers. */
  connect(known: { reports: Receipt[]; bound: BoundReceipt[] }, send: (message: AgentMessage) => void): void {
    this.#hubReports = new Map(known.reports.map((receipt) => [receipt.key, canonicalJson(receipt)]));
    this.#hubBound = new Map(known.bound.map((receipt) => [receipt.key, receipt]));
    for (const key of [...this.#outcomes.keys(), ...this.#obstacles.keys()]) this.#dueReports.add(key);
    for (const key of this.#bound.keys()) this.#dueBound.add(key);
    for (const receipt of known.reports) if (!this.#outcomes.has(receipt.key)) this.#recall(receipt);
    this.#send = send;
    this.stored();
  }

  disconnect(): void {
    this.#send = undefined;
  }

  stored(): void {
    this.#inFlight = false;
    this.#schedule();
  }

  /** With a `uid` and no object, the last object stands. */
  report(outcome: Outcome): void {
    const { key, uid } = outcome.receipt;
    const last = this.#outcomes.get(key);
    this.#outcomes.set(key, {
      ...outcome,
      object: outcome.object ?? (uid === undefined ? undefined : last?.object),
      repaired: outcome.repaired ?? last?.repaired,
    });
    this.#dueReports.add(key);
    this.#schedule();
  }

  /** The receipt stays as it is, so that the agent carries on from it once the obstacle has gone. */
  setObstacle(key: ObjectKey, obstacle: Obstacle | undefined): void {
    this.#remark(this.#obstacles, key, obstacle);
  }

  /** Why an object that is applied is not healthy. */
  setCause(key: ObjectKey, cause: Cause | undefined): void {
    this.#remark(this.#causes, key, cause);
  }

  forget(key: ObjectKey): void {
    for (const map of [this.#outcomes, this.#obstacles, this.#causes, this.#hubReports, this.#dueReports])
      map.delete(key);
  }

  setBound(key: ObjectKey, bound: BoundObject | undefined): void {
    if (bound) this.#bound.set(key, bound);
    else this.#bound.delete(key);
    this.#dueBound.add(key);
    this.#schedule();
  }

  /** Withdraws what the hub still has from before a restart, once it is known not to be bound any more. */
  withdrawStaleBound(isResolved: (root: ObjectKey) => boolean): void {
    for (const { key, bindings } of this.#hubBound.values()) {
      if (!this.#bound.has(key) && bindings.every(({ root }) => isResolved(root))) this.setBound(key, undefined);
    }
  }

  /** A cause stands until the object has been looked into again. A wait ended with the process that waited. */
  #recall({ message, eventReason, ...receipt }: Receipt): void {
    const isFault = receipt.state !== 'Applied' && receipt.digest !== '';
    this.#outcomes.set(receipt.key, { receipt: isFault ? { ...receipt, message } : receipt });
    if (receipt.state === 'Applied' && (message ?? eventReason))
      this.#causes.set(receipt.key, { message, eventReason });
  }

  #remark<T extends Json>(remarks: Map<ObjectKey, T>, key: ObjectKey, remark: T | undefined): void {
    if (jsonEqual(remarks.get(key), remark)) return;
    if (remark === undefined) remarks.delete(key);
    else remarks.set(key, remark);
    this.#dueReports.add(key);
    this.#schedule();
  }

  #receiptToSend(key: ObjectKey): Receipt | undefined {
    const [receipt, obstacle, cause] = [this.receiptOf(key), this.#obstacles.get(key), this.#causes.get(key)];
    if (obstacle) return { ...receipt, key, ...obstacle };
    if (receipt?.state !== 'Applied' || !cause) return receipt;
    return { ...receipt, message: cause.message, eventReason: this.sendsEventReason ? cause.eventReason : undefined };
  }

  #schedule(waits = 1): void {
    const { backlog } = this;
    if (this.#inFlight || !this.#send || backlog === 0) return;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      const isGathering = this.backlog - backlog >= GATHERING.items && this.backlog < MAX_ITEMS;
      if (isGathering && waits < GATHERING.maxWaits) this.#schedule(waits + 1);
      else this.#flush();
    }, LINGER_MS);
  }

  #flush(): void {
    if (this.#inFlight || !this.#send) return;
    const batch = { reports: [] as Report[], bound: [] as BoundReport[], unbound: [] as ObjectKey[] };
    let [bytes, items] = [0, 0];
    const hasRoom = (): boolean => bytes < this.batchBytes && items < MAX_ITEMS;
    const take = (object: KubeObject | undefined): string | undefined => {
      const text = object && encode(object);
      bytes += text?.length ?? 0;
      items++;
      return text;
    };
    for (const key of this.#dueReports) {
      if (!hasRoom()) break;
      this.#dueReports.delete(key);
      const outcome = this.#outcomes.get(key);
      const receipt = this.#receiptToSend(key);
      const signature = canonicalJson(receipt);
      if (!receipt || signature === this.#hubReports.get(key)) continue;
      this.#hubReports.set(key, signature);
      batch.reports.push({ ...receipt, object: take(outcome?.object), repaired: outcome?.repaired });
      if (outcome) outcome.repaired = undefined;
    }
    // The hub checks a binding against its parent, so parents go first.
    const depthOf = (key: ObjectKey): number => this.#bound.get(key)?.depth ?? 0;
    for (const key of [...this.#dueBound].sort((a, b) => depthOf(a) - depthOf(b))) {
      if (!hasRoom()) break;
      this.#dueBound.delete(key);
      const bound = this.#bound.get(key);
      const receipt = bound && boundReceipt(key, bound);
      if (canonicalJson(receipt ?? null) === canonicalJson(this.#hubBound.get(key) ?? null)) continue;
      const object = take(bound?.object);
      if (receipt) this.#hubBound.set(key, receipt);
      else this.#hubBound.delete(key);
      if (receipt && object) batch.bound.push({ ...receipt, object });
      else batch.unbound.push(key);
    }
    if (items === 0) return;
    this.#inFlight = true;
    this.#send({ type: 'reports', ...batch });
  }
}
