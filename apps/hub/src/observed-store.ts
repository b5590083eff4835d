import type { Store } from '@umbra/store';

/** The same store, with `onWrite` told of each write's time and error. */
export function observeWrites(store: Store, onWrite: (seconds: number, error: unknown) => void): Store {
  const timed = async (write: Promise<number>): Promise<number> => {
    const started = performance.now();
    let failure: unknown;
    try {
      return await write;
    } catch (error) {
      throw (failure = error);
    } finally {
      onWrite((performance.now() - started) / 1000, failure);
    }
  };
  return {
    shared: store.shared,
    reportWritesPerSecond: store.reportWritesPerSecond,
    get: (key) => store.get(key),
    list: (prefix, visit) => store.list(prefix, visit),
    put: (key, value, expected) => timed(store.put(key, value, expected)),
    delete: (key, expected) => timed(store.delete(key, expected)),
    watch: (revision, signal) => store.watch(revision, signal),
    revision: () => store.revision(),
    close: () => store.close(),
  };
}
