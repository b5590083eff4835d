import { AGENT_NAMESPACE } from '@umbra/api';
import type { Client } from '@umbra/client';
import { textAt } from '@umbra/interpreter';
import { hasCode, messageOf, type KubeObject } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import type { Logger } from 'pino';
import type { Abilities } from '../abilities.js';
import { hasEnded, newHolderName } from './holder.js';

const REF = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', namespace: AGENT_NAMESPACE, name: 'umbra-agent' };
/** The holder stops acting well before another may start. Each goes by its own monotonic clock. */
const TIMES = { renewMs: 5000, retryMs: 1000, actsForMs: 15_000, takenAfterMs: 20_000 };
const CALL = { timeoutMs: 4000 };

/** `unknown` is when the cluster did not answer, or another agent wrote first. */
type Verdict = 'held' | 'taken' | 'unknown';

/** Decides which of a cluster's agents acts. */
export class Lease {
  readonly #cluster: Client;
  readonly #abilities: Abilities;
  readonly #log: Logger;
  readonly #name = newHolderName();
  #actsUntil = 0;
  /** When this agent last wrote its name there. Absent between terms. */
  #writtenAt: number | undefined;
  /** Another holder's Lease, and since when it has been as it is. */
  #observed = { version: '', since: 0 };
  #complaint: string | undefined;
  #renewing: Promise<void> = Promise.resolve();

  constructor(cluster: Client, abilities: Abilities, log: Logger) {
    this.#cluster = cluster;
    this.#abilities = abilities;
    this.#log = log;
  }

  /** False while it cannot be renewed, and as soon as a suspended process wakes. */
  get isHeld(): boolean {
    return performance.now() < this.#actsUntil;
  }

  /** Waits for its turn. What it gives aborts when the term ends: with `signal`, or once another agent may have acted. */
  async acquire(signal: AbortSignal): Promise<AbortSignal> {
    while (!signal.aborted && (await this.#renew()) !== 'held') await sleep(TIMES.retryMs, signal);
    signal.throwIfAborted();
    const lost = new AbortController();
    this.#renewing = this.#keep(signal).finally(() => lost.abort());
    return AbortSignal.any([signal, lost.signal]);
  }

  /** Lets the next agent start at once. To be called when this one has stopped writing. */
  async release(): Promise<void> {
    await this.#renewing;
    this.#actsUntil = 0;
    if (this.#writtenAt === undefined) return;
    const patch = [
      { op: 'test', path: '/spec/holderIdentity', value: this.#name },
      { op: 'remove', path: '/spec/holderIdentity' },
    ];
    await this.#cluster
      .patch(REF, patch, { type: 'json', ...CALL })
      .catch((error: unknown) => this.#log.debug({ reason: messageOf(error) }, 'cannot release the Lease'));
  }

  async #keep(signal: AbortSignal): Promise<void> {
    for (let verdict: Verdict = 'held'; verdict !== 'taken'; verdict = await this.#renew()) {
      await sleep(verdict === 'held' ? TIMES.renewMs : TIMES.retryMs, signal);
      if (signal.aborted) return;
    }
  }

  async #renew(): Promise<Verdict> {
    const startedAt = performance.now();
    let lease: KubeObject | undefined;
    try {
      lease = await this.#cluster.get(REF, CALL);
    } catch (error) {
      if (hasCode(error, 403)) return this.#doWithout(error, startedAt);
      if (!hasCode(error, 404)) return this.#complain('unknown', `cannot read the Lease: ${messageOf(error)}`);
    }
    const holder = textAt(lease, 'spec.holderIdentity') ?? '';
    if (this.#writtenAt !== undefined && holder !== this.#name) return this.#giveWay('the Lease has changed hands');
    const isFree = holder === '' || holder === this.#name || hasEnded(holder, this.#name);
    if (!isFree && !this.#hasLapsed(lease)) return this.#giveWay(`another agent acts for this cluster: ${holder}`);
    try {
      await this.#write(lease, holder);
    } catch (error) {
      if (hasCode(error, 409) || !isFree)
        return this.#complain('unknown', `cannot take the Lease: ${messageOf(error)}`);
      // No other agent has it. A webhook that refuses every write must not stop the agent that could remove it.
      return this.#doWithout(error, startedAt);
    }
    [this.#writtenAt, this.#actsUntil, this.#complaint] = [startedAt, startedAt + TIMES.actsForMs, undefined];
    this.#abilities.regain('Lease');
    return 'held';
  }

  #write(lease: KubeObject | undefined, holder: string): Promise<KubeObject> {
    const now = new Date().toISOString().replace('Z', '000Z');
    const { apiVersion, kind, namespace, name } = REF;
    const spec = {
      holderIdentity: this.#name,
      leaseDurationSeconds: TIMES.takenAfterMs / 1000,
      acquireTime: holder === this.#name ? textAt(lease, 'spec.acquireTime') : now,
      renewTime: now,
    };
    return lease
      ? this.#cluster.update({ ...lease, spec }, CALL)
      : this.#cluster.create({ apiVersion, kind, metadata: { namespace, name }, spec }, CALL);
  }

  #hasLapsed(lease: KubeObject | undefined): boolean {
    const [version, now] = [lease?.metadata.resourceVersion ?? '', performance.now()];
    if (version !== this.#observed.version) this.#observed = { version, since: now };
    return now - this.#observed.since > TIMES.takenAfterMs;
  }

  #doWithout(error: unknown, startedAt: number): Verdict {
    if (startedAt - (this.#writtenAt ?? -Infinity) > TIMES.actsForMs) this.#abilities.lose('Lease', error);
    this.#actsUntil = startedAt + TIMES.actsForMs;
    return 'held';
  }

  #giveWay(reason: string): Verdict {
    [this.#writtenAt, this.#actsUntil] = [undefined, 0];
    return this.#complain('taken', reason);
  }

  #complain(verdict: Verdict, reason: string): Verdict {
    if (!this.isHeld && reason !== this.#complaint)
      this.#log.warn({ reason: (this.#complaint = reason) }, 'not acting');
    return verdict;
  }
}
