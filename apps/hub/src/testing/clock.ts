import { install } from '@sinonjs/fake-timers';

const START = Date.parse('2030-01-01T00:00:00Z');
const PATIENCE_MS = 120_000;

/** Takes over this process's clocks and timers, which then move only when the test moves them. */
export class Clock {
  readonly #mocked = install({
    now: START,
    toFake: ['Date', 'performance', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'setImmediate'],
  });

  async advance(ms: number): Promise<void> {
    await this.#mocked.tickAsync(ms);
  }

  /** Sets the date, as if nothing had happened in between. No timer fires. */
  skipTo(time: string): void {
    this.#mocked.setSystemTime(Date.parse(time));
  }

  /** Moves time on until `work` has ended, and no further. */
  async finish<T>(work: Promise<T>): Promise<T> {
    const progress = { ended: false };
    const end = (): boolean => (progress.ended = true);
    work.then(end, end);
    await this.advance(0);
    for (const deadline = Date.now() + PATIENCE_MS; !progress.ended; await this.#mocked.nextAsync()) {
      if (Date.now() > deadline || this.#mocked.countTimers() === 0) throw new Error('the work never ended');
    }
    return work;
  }

  uninstall(): void {
    this.#mocked.uninstall();
  }
}
