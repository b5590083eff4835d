import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { JsonObject, KubeObject, User } from '@umbra/kube';
import { openStore, type Store } from '@umbra/store';
import { expect, onTestFinished } from 'vitest';
import type { Strategy } from '../strategy.js';
import { WatchCache } from '../cache/watch-cache.js';
import { Kinds } from '../kinds.js';
import { Objects, type ObjectsOptions } from '../objects.js';

export const ALICE: User = { name: 'alice', groups: [] };

export type Rig = ObjectsOptions & { objects: Objects; signal: AbortSignal; onError: (error: unknown) => void };

export function manifest(type: string, name: string, { metadata, ...content }: JsonObject = {}): KubeObject {
  const slash = type.lastIndexOf('/');
  return {
    apiVersion: type.slice(0, slash),
    kind: type.slice(slash + 1),
    metadata: { name, ...(metadata as JsonObject) },
    ...content,
  };
}

/** A real store, for the length of one test. */
export async function temporaryStore(): Promise<Store> {
  const folder = mkdtempSync(join(tmpdir(), 'apiserver-'));
  const store = await openStore(`sqlite:${join(folder, 'store.db')}`);
  onTestFinished(async () => {
    await store.close();
    rmSync(folder, { recursive: true });
  });
  return store;
}

/** Fails the test if anything reports an error in the background. */
export function background(): Pick<Rig, 'signal' | 'onError'> {
  const stop = new AbortController();
  const errors: unknown[] = [];
  onTestFinished(() => {
    stop.abort();
    expect(errors).toEqual([]);
  });
  return { signal: stop.signal, onError: (error) => void errors.push(error) };
}

/** The library's parts on a real store that holds the namespace `default`. Strategies are given by kind. */
export async function startRig(strategies: Record<string, Strategy> = {}): Promise<Rig> {
  const store = await temporaryStore();
  const lifetime = background();
  const cache = await WatchCache.open(store, lifetime);
  const options: ObjectsOptions = {
    cache,
    kinds: new Kinds(cache, []),
    strategy: ({ kind }) => strategies[kind] ?? {},
  };
  const objects = new Objects(options);
  await objects.create(manifest('v1/Namespace', 'default'), ALICE);
  return { ...options, ...lifetime, objects };
}
