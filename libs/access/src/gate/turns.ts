import { performance } from 'node:perf_hooks';
import { sleep } from '@umbra/runtime';

/** The share of the hub's thread that one user's large requests get, and how much they may use before that holds. */
const SHARE = 0.2;
const BURST_MS = 1000;
/** What others do while a request waits is counted against it, so one step is never charged more than this. */
const MAX_CHARGE_MS = 3000;

type Lane = { last: Promise<unknown>; waiting: number; /** When all that was used is paid for. */ paidAt: number };

export type Clock = {
  now(): number;
  /** How long the thread has been at work, in all. */ busyMs(): number;
  sleep(ms: number): Promise<void>;
};

const REAL: Clock = {
  now: () => performance.now(),
  busyMs: () => performance.eventLoopUtilization().active,
  sleep: (ms) => sleep(ms),
};

/** Runs each user's large requests one at a time, with pauses between them, in which everyone else is served. */
export class Turns {
  readonly #lanes = new Map<string, Lane>();

  constructor(readonly clock = REAL) {}

  /** Work of many steps calls `rest` between them. */
  async run<T>(user: string, work: (rest: () => Promise<void>) => Promise<T>): Promise<T> {
    const { clock } = this;
    for (const [name, { waiting, paidAt }] of this.#lanes)
      if (waiting === 0 && paidAt <= clock.now()) this.#lanes.delete(name);
    const lane = this.#lanes.get(user) ?? { last: Promise.resolve(), waiting: 0, paidAt: 0 };
    let since: number | undefined;
    const pay = (): void => {
      const usedMs = Math.min(MAX_CHARGE_MS, clock.busyMs() - (since ?? Infinity));
      if (usedMs > 0) lane.paidAt = Math.max(lane.paidAt, clock.now() - usedMs) + usedMs / SHARE;
    };
    const rest = async (): Promise<void> => {
      pay();
      const owedMs = lane.paidAt - BURST_MS / SHARE - clock.now();
      await clock.sleep(Math.max(0, owedMs));
      since = clock.busyMs();
    };
    const result = lane.last.then(rest).then(() => work(rest).finally(pay));
    this.#lanes.set(user, Object.assign(lane, { last: result.catch(() => undefined), waiting: lane.waiting + 1 }));
    return result.finally(() => lane.waiting--);
  }
}
