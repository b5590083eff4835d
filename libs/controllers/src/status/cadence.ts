import { sleep } from '@umbra/runtime';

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

/** How busy a replica is. */
export type Load = {
  /** The store's revision, which rises with each write. */
  revision: number;
  /** How many agents are connected. */
  agents: number;
  /** How many batches of orders and reports wait to be handled. */
  waiting: number;
};

/** Decides when status is next worked out. The busier the fleet, the more changes each pass takes in. */
export class Cadence {
  readonly #load: () => Load;
  readonly #signal: AbortSignal;
  #pauseMs: number;

  constructor(load: () => Load, clusters: number, signal: AbortSignal) {
    this.#load = load;
    this.#signal = signal;
    // The first pass reads every report, and would slow the agents that are about to reconnect.
    this.#pauseMs = FIRST_PAUSE_MS_PER_CLUSTER * clusters;
  }

  /** Waits, and then runs `pass`, which says whether it failed. An urgent one does not wait for the fleet to calm. */
  async run(pass: () => Promise<boolean>, isUrgent: () => boolean): Promise<void> {
    const { revision } = this.#load();
    const latest = performance.now() + MAX_DEFERRAL_MS;
    let busy = await this.#isFloodedAfter(Math.min(MAX_PAUSE_MS, Math.max(MIN_PAUSE_MS, this.#pauseMs)));
    busy ||= this.#load().revision - revision > BURST_WRITES;
    // A pass during a flood is out of date before it ends.
    while (busy && !isUrgent() && performance.now() < latest) busy = await this.#isFloodedAfter(LOOK_AGAIN_MS);
    const started = performance.now();
    this.#pauseMs = (await pass()) ? RETRY_MS : 4 * (performance.now() - started);
  }

  async #isFloodedAfter(ms: number): Promise<boolean> {
    const before = this.#load();
    await sleep(ms, this.#signal);
    if (this.#signal.aborted) return false;
    const { waiting, agents } = this.#load();
    return waiting > FLOOD.waiting || agents - before.agents > FLOOD.arrivals;
  }
}
