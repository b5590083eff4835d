import { withQuery } from '@umbra/client/portable';
import { hasCode, messageOf } from '@umbra/kube';
import { backoffMs, sleep } from '@umbra/runtime';
import { Observable } from '../../api/observable.js';

export type LogLine = { id: number; time: string; source: string; text: string; isNotice?: true };
/** One run of one container. */
export type LogSource = { id: string; label: string; path: string; container: string; isRunning: boolean };
type Read = (path: string, signal: AbortSignal) => AsyncIterable<string[]>;

export const MAX_LINES = 2000;
const MAX_LINE_LENGTH = 4000;
const TAIL_LINES = 100;
const REDRAW_MS = 150;
const BACKOFF = { firstMs: 1000, maxMs: 10_000 };
/** A terminal's colours. Other controls are spelt out when the line is drawn. */
const COLOURS = /\u001b\[[\d;]*m/g;

/** The last lines of several containers' logs, merged by time. */
export class LogBook {
  readonly lines = new Observable<LogLine[]>([]);
  readonly #read: Read;
  readonly #following = new Map<string, AbortController>();
  #fresh: LogLine[] = [];
  #nextId = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(read: Read) {
    this.#read = read;
  }

  /** Follows exactly these from now on. What the others wrote stays. */
  follow(sources: LogSource[]): void {
    for (const [id, stop] of this.#following) {
      if (sources.some((source) => source.id === id)) continue;
      stop.abort();
      this.#following.delete(id);
    }
    for (const source of sources.filter(({ id }) => !this.#following.has(id))) {
      const stop = new AbortController();
      this.#following.set(source.id, stop);
      void this.#follow(source, stop.signal);
    }
  }

  async #follow({ label: source, path, container, isRunning }: LogSource, signal: AbortSignal): Promise<void> {
    let last = '';
    for (let failures = 0; !signal.aborted; await sleep(backoffMs(BACKOFF, failures++), signal)) {
      // `sinceTime` counts in whole seconds, so some lines come again.
      const seen = last;
      const start = seen ? { sinceTime: seen } : { tailLines: TAIL_LINES };
      try {
        for await (const lines of this.#read(
          withQuery(`${path}/log`, { container, follow: true, timestamps: true, ...start }),
          signal,
        ))
          for (const line of lines) {
            const [, time = last, text = line] = /^(\d{4}-\S+) (.*)$/s.exec(line) ?? [];
            if (seen && time <= seen) continue;
            [last, failures] = [time, 0];
            this.#add({ time, source, text });
          }
        if (!isRunning) return;
      } catch (error) {
        if (signal.aborted) return;
        if (failures === 0) this.#add({ time: last, source, text: messageOf(error), isNotice: true });
        if (hasCode(error, 403) || hasCode(error, 404)) return;
      }
    }
  }

  #add({ text, ...line }: Omit<LogLine, 'id'>): void {
    const cut = text.length > MAX_LINE_LENGTH ? `${text.slice(0, MAX_LINE_LENGTH)}…` : text;
    this.#fresh.push({ ...line, id: this.#nextId++, text: cut.replace(COLOURS, '').replace(/\r$/, '') });
    if (this.#fresh.length > 2 * MAX_LINES) this.#fresh = this.#fresh.slice(-MAX_LINES);
    this.#timer ??= setTimeout(() => {
      const all = [...this.lines.get(), ...this.#fresh].sort(
        (a, b) => Number(a.time > b.time) - Number(a.time < b.time),
      );
      [this.#fresh, this.#timer] = [[], undefined];
      this.lines.set(all.slice(-MAX_LINES));
    }, REDRAW_MS);
  }
}
