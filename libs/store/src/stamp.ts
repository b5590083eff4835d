import { newerStore } from './driver.js';
import { StoreRefused } from './store.js';

/**
 * The version of the keys and values that the hub keeps, whatever the driver. Format 2 adds the records of Revisions.
 * Every record of format 1 is also one of format 2.
 */
export const FORMAT = 2;
const OLDEST_FORMAT = 1;
export const STAMP_KEY = 'store/stamp';

/** The first thing written to a store, and the first read from it. */
export interface Stamp {
  format: number;
  keyFingerprint: string;
  /** While the key is being changed, the fingerprints of the others that some values may still be sealed with. */
  previousKeys?: string[];
  /** Set from the first write of a restore until its last. */
  restoring?: true;
}

export function parseStamp(text: string, where: string): Stamp {
  let stamp: Partial<Stamp> | null;
  try {
    stamp = JSON.parse(text) as Partial<Stamp> | null;
  } catch {
    stamp = null;
  }
  const format = typeof stamp?.format === 'number' ? stamp.format : 0;
  if (format > FORMAT) throw newerStore(where, format, FORMAT);
  if (format < OLDEST_FORMAT || typeof stamp?.keyFingerprint !== 'string') {
    throw new StoreRefused(`${where} does not say what format it has: restore a backup into an empty store`);
  }
  return stamp as Stamp;
}

/** The stamp of a store that is fit to be used. */
export function parseFinishedStamp(text: string): Stamp {
  const stamp = parseStamp(text, 'the store');
  if (stamp.restoring)
    throw new StoreRefused('a restore into this store has not finished: run `umbra-hub restore` again');
  return stamp;
}
