import { describeKey, type ObjectKey } from '@umbra/api';
import { LRUCache } from 'lru-cache';
import { Precedence } from './precedence.js';
import { Window } from './window.js';

/**
 * Writes that come together cost a cluster about a quarter less than the same in a trickle, so they go in waves.
 * `fresh` places are for work that began just now. Overdue work gives its up, so that what hangs holds up nothing else,
 * and counts only towards `all`.
 */
const PLACES = { normal: { fresh: 100, all: 300 }, slow: { fresh: 10, all: 50 } };
/** A lane starts small, widens while its work is prompt, and halves when work is slow. */
const LANE = { first: 16, most: 100 };
const TIMES = { overdueMs: 2000, slowMs: 5000, tickMs: 250 };
/** A large object takes more places, since it is in memory several times over while it is written. */
const CHARS_PER_PLACE = 160 * 1024;

export type PacerOptions = {
  charsOf(key: ObjectKey): number;
  /** Whether the API server as a whole is slow. */
  isSlow(): boolean;
};

/** With no group it is not an apply, and waits for no other object. */
export type Ticket = { key: ObjectKey; group: string | undefined; isRetry: boolean };

type Turn = Ticket & { lane: Lane; start(): void };
type Run = { lane: Lane; places: number; startedAt: number; isOverdue: boolean };
/** One kind in one namespace for one Subscription, which is what a broken webhook or kind tends to hold up. */
type Lane = { id: string; window: Window; fresh: Set<Turn>; retries: Set<Turn>; running: number; overdue: number };

/** Decides when the work on each object may start. */
export class Pacer {
  readonly precedence = new Precedence();
  readonly #options: PacerOptions;
  readonly #fresh = new Window(PLACES.normal.fresh);
  readonly #lanes = new Map<string, Lane>();
  /** What idle lanes had learned, since a burst comes in several parts. */
  readonly #widths = new LRUCache<string, number>({ max: 500, ttl: 60_000 });
  readonly #turns = new Map<ObjectKey, Turn>();
  readonly #runs = new Map<ObjectKey, Run>();
  #placesTaken = 0;
  #isScheduled = false;
  #tick: NodeJS.Timeout | undefined;

  constructor(options: PacerOptions) {
    this.#options = options;
  }

  /** Runs `work` when it is the key's turn. A key may be here only once at a time. */
  async run<T>(ticket: Ticket, work: () => Promise<T>): Promise<T> {
    const lane = this.#laneOf(ticket);
    await new Promise<void>((start) => {
      const turn = { ...ticket, lane, start };
      this.#turns.set(ticket.key, turn);
      (ticket.isRetry ? lane.retries : lane.fresh).add(turn);
      this.#schedule();
    });
    return work().finally(() => this.#end(ticket.key));
  }

  /** Why a key's work has not ended, unless it is only one of many that are going well. */
  obstacleOf(key: ObjectKey): string | undefined {
    const turn = this.#turns.get(key);
    if (this.#runs.get(key)?.isOverdue)
      return 'the cluster has not answered; its API server or an admission webhook is slow';
    if (!turn) return undefined;
    const blocker = this.#blockerOf(turn);
    if (blocker) return blocker.stillMs > TIMES.overdueMs ? `it waits for ${describeKey(blocker.key)}` : undefined;
    if (turn.lane.overdue > 0) return 'it waits its turn, since the cluster has not answered for others of its kind';
    return this.#options.isSlow() || this.#placesTaken >= PLACES.normal.all
      ? "it waits its turn, since the cluster's API server is slow"
      : undefined;
  }

  #blockerOf({ key, group }: Ticket): ReturnType<Precedence['blockerOf']> {
    return group === undefined ? undefined : this.precedence.blockerOf(key, group, performance.now());
  }

  #laneOf({ key, group }: Ticket): Lane {
    const id = `${key.slice(0, key.lastIndexOf('/'))} ${JSON.stringify(group ?? null)}`;
    let lane = this.#lanes.get(id);
    if (!lane) {
      const window = new Window(this.#widths.get(id) ?? LANE.first);
      this.#lanes.set(id, (lane = { id, window, fresh: new Set(), retries: new Set(), running: 0, overdue: 0 }));
    }
    return lane;
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      this.#noteOverdue();
      this.#dispatch();
      // Work becomes overdue, and a wait for an earlier object runs out, with no event to say so.
      clearTimeout(this.#tick);
      if (this.#lanes.size > 0) this.#tick = setTimeout(() => this.#schedule(), TIMES.tickMs).unref();
    });
  }

  #noteOverdue(): void {
    for (const run of this.#runs.values()) {
      if (performance.now() - run.startedAt < TIMES.overdueMs) return;
      if (run.isOverdue) continue;
      run.isOverdue = true;
      run.lane.overdue++;
      this.#fresh.free(run.places);
    }
  }

  /** Lanes take turns. One that has started something goes to the back, where this same loop meets it again. */
  #dispatch(): void {
    const limits = this.#options.isSlow() ? PLACES.slow : PLACES.normal;
    this.#fresh.size = limits.fresh;
    for (const lane of this.#lanes.values()) {
      if (!this.#fresh.isOpen || this.#placesTaken >= limits.all) return;
      const [turn] = lane.fresh.size > 0 ? lane.fresh : lane.retries;
      if (!turn || !lane.window.isOpen || this.#blockerOf(turn)) continue;
      this.#lanes.delete(lane.id);
      this.#lanes.set(lane.id, lane);
      this.#start(turn);
    }
  }

  #start(turn: Turn): void {
    const { key, lane } = turn;
    const places = 1 + Math.floor(this.#options.charsOf(key) / CHARS_PER_PLACE);
    for (const line of [lane.fresh, lane.retries]) line.delete(turn);
    this.#turns.delete(key);
    this.#runs.set(key, { lane, places, startedAt: performance.now(), isOverdue: false });
    for (const window of [this.#fresh, lane.window]) window.take(places);
    this.#placesTaken += places;
    lane.running++;
    turn.start();
  }

  #end(key: ObjectKey): void {
    const run = this.#runs.get(key);
    if (!run) return;
    const { lane, places } = run;
    const { window } = lane;
    const tookMs = performance.now() - run.startedAt;
    if (tookMs > TIMES.slowMs) window.size = Math.ceil(window.size / 2);
    else if (tookMs < TIMES.overdueMs && !window.isOpen) window.size = Math.min(LANE.most, window.size + places);
    window.free(places);
    if (run.isOverdue) lane.overdue--;
    else this.#fresh.free(places);
    this.#placesTaken -= places;
    this.#runs.delete(key);
    if (--lane.running + lane.fresh.size + lane.retries.size === 0) {
      this.#lanes.delete(lane.id);
      this.#widths.set(lane.id, window.size);
    }
    this.#schedule();
  }
}
