import { newerStore } from './driver.js';
import { StoreRefused } from './store.js';

/** The version of the keys and values that the hub keeps, whatever the driver. */
export const FORMAT = 1;
export const STAMP_KEY = 'store/stamp';

/** The first thing written to a store, and the first read from it. */
export interface Stamp {
  format: number;
  keyFingerprint: string;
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
  if (typeof stamp?.format === 'number' && stamp.format > FORMAT) throw newerStore(where, stamp.format, FORMAT);
  if (stamp?.format !== FORMAT || typeof stamp.keyFingerprint !== 'string') {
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
