import { RELEASES, type Release } from '../harness/releases.js';
import type { StoreName } from './simulation/fleet.js';

/** A simulated fleet, and the hub that serves it: this checkout's on SQLite, unless it says otherwise. */
export type Size = { clusters: number; templates: number; store?: StoreName; release?: Release };

/** Reads `CLUSTERSxTEMPLATES[-STORE][@RELEASE]`. */
export function sizeNamed(name: string): Size | undefined {
  const [, clusters, templates, store, version] =
    /^([1-9]\d*)x([1-9]\d*)(?:-(postgres|crd))?(?:@(.+))?$/.exec(name) ?? [];
  const release = RELEASES.find((found) => found.version === version);
  if (!clusters || release?.version !== version) return undefined;
  return { clusters: Number(clusters), templates: Number(templates), store: store as StoreName | undefined, release };
}
