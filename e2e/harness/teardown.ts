/** What has to be undone, latest first. */
export class Teardown {
  readonly #actions: (() => unknown)[] = [];

  /** Runs `start`, and undoes what it has done so far if it throws. */
  static async onFailure<T>(start: (teardown: Teardown) => Promise<T>): Promise<T> {
    const teardown = new Teardown();
    try {
      return await start(teardown);
    } catch (error) {
      await teardown.run();
      throw error;
    }
  }

  add(action: () => unknown): void {
    this.#actions.push(action);
  }

  /** Each action runs once, even if one before it throws. */
  async run(): Promise<void> {
    const action = this.#actions.pop();
    if (!action) return;
    try {
      await action();
    } finally {
      await this.run();
    }
  }
}

/** As `Promise.all`, but it throws only when all have settled, so nothing is still starting during a teardown. */
export async function allFinished<T extends readonly unknown[] | []>(
  work: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
