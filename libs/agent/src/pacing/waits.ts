import type { ObjectKey } from '@umbra/api';

type Wait = { dueAt: number; reason?: string; reported?: string };

/** Keeps the objects whose orders are not carried out yet, and picks out the waits that have become worth telling. */
export class Waits {
  readonly #waits = new Map<ObjectKey, Wait>();

  /** Of two deadlines the earlier holds. With a `reason`, that is why the last attempt was put aside. */
  begin(key: ObjectKey, dueAt: number, reason?: string): void {
    const wait = this.#waits.get(key);
    this.#waits.set(key, { ...wait, dueAt: Math.min(dueAt, wait?.dueAt ?? dueAt), reason: reason ?? wait?.reason });
  }

  end(key: ObjectKey): void {
    this.#waits.delete(key);
  }

  /** Those that an attempt has put aside. */
  putAside(): ObjectKey[] {
    return [...this.#waits].flatMap(([key, { reason }]) => (reason === undefined ? [] : [key]));
  }

  /** The waits that are past their deadline, and have a reason that has not been told yet. */
  takeNews(now: number, obstacleOf: (key: ObjectKey) => string | undefined): [ObjectKey, string][] {
    const news: [ObjectKey, string][] = [];
    for (const [key, wait] of this.#waits) {
      const reason = now >= wait.dueAt ? (wait.reason ?? obstacleOf(key)) : undefined;
      if (reason !== undefined && reason !== wait.reported) news.push([key, (wait.reported = reason)]);
    }
    return news;
  }
}
