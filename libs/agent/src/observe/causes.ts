import type { ObjectKey } from '@umbra/api';
import type { Client } from '@umbra/client';
import { oneLine, type Interpreters } from '@umbra/interpreter';
import { hasCode, messageOf, type KubeObject } from '@umbra/kube';
import { sleep, WorkQueue } from '@umbra/runtime';
import type { Logger } from 'pino';
import type { Abilities } from '../abilities.js';
import type { Cause } from '../hub/reporter.js';
import { diagnosisFor, eventReasonOf } from './diagnose.js';

export type CausesOptions = {
  cluster: Client;
  interpreters(): Interpreters;
  abilities: Abilities;
  onCause(key: ObjectKey, cause: Cause | undefined): void;
  log: Logger;
  signal: AbortSignal;
};

/** An object is looked into again after a quarter of the time for which it has been unhealthy, within these limits. */
const GAP_MS = { least: 3000, most: 30_000 };
/** One object at a time, at most five in a second, and never for more than a fifth of the time. */
const REST = { leastMs: 200, timesAsLong: 4 };
const TIMEOUT_MS = 10_000;

/** Finds out why delivered objects are not healthy. While all are, it reads nothing. */
export class Causes {
  readonly #options: CausesOptions;
  readonly #unhealthy = new Map<ObjectKey, { live: KubeObject; since: number }>();
  readonly #queue: WorkQueue<ObjectKey>;

  constructor(options: CausesOptions) {
    this.#options = options;
    this.#queue = new WorkQueue({
      work: (key) => this.#lookInto(key),
      onError: (err, object) => options.log.error({ err, object }, 'cannot look for a cause'),
      concurrency: 1,
      signal: options.signal,
    });
  }

  /** To be told of each object as it is in the cluster, or that it is not. */
  follow(key: ObjectKey, live: KubeObject | undefined): void {
    const known = this.#unhealthy.get(key);
    const isUnhealthy = live && diagnosisFor(live) && this.#options.interpreters().health(live).state !== 'Healthy';
    const { uid, generation } = known?.live.metadata ?? {};
    if (known && isUnhealthy && uid === live.metadata.uid && generation === live.metadata.generation) {
      known.live = live;
      return;
    }
    // What was wrong with one version says nothing of the next.
    if (this.#unhealthy.delete(key) || !isUnhealthy) this.#options.onCause(key, undefined);
    this.#queue.forget(key);
    if (!isUnhealthy) return;
    this.#unhealthy.set(key, { live, since: performance.now() });
    this.#queue.addAfter(key, GAP_MS.least);
  }

  async #lookInto(key: ObjectKey): Promise<void> {
    const { cluster, abilities, log, signal } = this.#options;
    const known = this.#unhealthy.get(key);
    if (!known) return;
    const startedAt = performance.now();
    try {
      const reader = { cluster, call: { signal, timeoutMs: TIMEOUT_MS } };
      const message = oneLine(await diagnosisFor(known.live)?.(known.live, reader));
      const eventReason = await eventReasonOf(known.live, reader);
      if (this.#unhealthy.get(key) === known) this.#options.onCause(key, { message, eventReason });
      abilities.regain('Causes');
    } catch (error) {
      if (hasCode(error, 403)) abilities.lose('Causes', error);
      else log.debug({ object: key, reason: messageOf(error) }, 'cannot look for a cause');
    }
    const now = performance.now();
    this.#queue.addAfter(key, Math.min(GAP_MS.most, Math.max(GAP_MS.least, (now - known.since) / 4)));
    await sleep(Math.max(REST.leastMs, REST.timesAsLong * (now - startedAt)), signal);
  }
}
