import { setTimeout as sleep } from 'node:timers/promises';
import type { Fleet } from '../../../fleet/src/context.js';

const MIN_PAUSE_MS = 50;
const MAX_PAUSE_MS = 2000;
const RETRY_MS = 1000;
const FIRST_PAUSE_MS_PER_CLUSTER = 20;
const MAX_DEFERRAL_MS = 15_000;
const LOOK_AGAIN_MS = 500;
/** So many writes during a pause are a burst, for which it waits a little longer. */
const BURST_WRITES = 40;
/** More than so many waiting orders and reports, or newly connected agents, are a flood. */
const FLOOD = { waiting: 200, arrivals: 10 };

/** Decides when status is next worked out. The busier the fleet, the more changes each pass takes in. */
export class Cadence {
  readonly #fleet: Fleet;
  readonly #signal: AbortSignal;
  #pauseMs: number;

  constructor(fleet: Fleet, signal: AbortSignal) {
    this.#fleet = fleet;
    this.#signal = signal;
    // The first pass reads every report, and would slow the agents that are about to reconnect.
    this.#pauseMs = FIRST_PAUSE_MS_PER_CLUSTER * fleet.index.clusters.size;
  }

  /** Waits, and then runs `pass`, which says whether it failed. An urgent one does not wait for the fleet to calm. */
  async run(pass: () => Promise<boolean>, isUrgent: () => boolean): Promise<void> {
    const { cache } = this.#fleet;
    const { revision } = cache;
    const latest = performance.now() + MAX_DEFERRAL_MS;
    let busy = await this.#isFloodedAfter(Math.min(MAX_PAUSE_MS, Math.max(MIN_PAUSE_MS, this.#pauseMs)));
    busy ||= cache.revision - revision > BURST_WRITES;
    // A pass during a flood is out of date before it ends.
    while (busy && !isUrgent() && performance.now() < latest) busy = await this.#isFloodedAfter(LOOK_AGAIN_MS);
    const started = performance.now();
    this.#pauseMs = (await pass()) ? RETRY_MS : 4 * (performance.now() - started);
  }

  async #isFloodedAfter(ms: number): Promise<boolean> {
    const { presence, turns } = this.#fleet;
    const connected = presence.tunnels.size;
    await sleep(ms, undefined, { signal: this.#signal }).catch(() => undefined);
    if (this.#signal.aborted) return false;
    return (
      turns.orders.waiting + turns.reports.waiting > FLOOD.waiting || presence.tunnels.size - connected > FLOOD.arrivals
    );
  }
}
