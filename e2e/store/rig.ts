import { openStore, type Change, type Store } from '@umbra/store';
import { onTestFinished } from 'vitest';
import { until } from '../harness/index.js';

export interface Backend {
  /** The URL of a new, empty store. */
  create(): string | Promise<string>;
  /** Of entries and history together. */
  storedBytes(url: string): number | Promise<number>;
}

export interface Recording {
  changes: Change[];
  /** Waits until the watch has got that far, and throws whatever the watch does. */
  reaches(revision: number): Promise<void>;
  stop(): Promise<void>;
}

/** It is closed when the test ends. */
export async function open(url: string): Promise<Store> {
  const store = await openStore(url);
  onTestFinished(() => store.close());
  return store;
}

/** Two replicas, or the same one twice if the driver has no others. */
export async function replicasOf(url: string): Promise<[Store, Store]> {
  const first = await open(url);
  return [first, first.shared ? await open(url) : first];
}

export function record(store: Store, from: number): Recording {
  const changes: Change[] = [];
  const stopping = new AbortController();
  const failed = new AbortController();
  const watching = (async () => {
    for await (const batch of store.watch(from, stopping.signal)) changes.push(...batch);
  })().catch((error: unknown) => failed.abort(error));
  const stop = (): Promise<void> => {
    stopping.abort();
    return watching;
  };
  onTestFinished(stop);
  const reaches = async (revision: number): Promise<void> => {
    const isThere = (): boolean => (changes.at(-1)?.revision ?? from) >= revision;
    await until(`a watch to reach revision ${revision}`, isThere, { signal: failed.signal, intervalMs: 5 });
  };
  return { changes, reaches, stop };
}
