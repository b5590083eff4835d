import { StoreRefused, type Store } from './store.js';

export interface Driver extends Store {
  /** Makes every later revision greater than `revision`, and forgets the history so far. */
  advanceTo(revision: number): Promise<void>;
}

export interface DriverOptions {
  maxValueBytes: number;
  /** Takes no lock and creates nothing. Only `get`, `list` and `revision` may be used. */
  readOnly?: boolean;
}

export function newerStore(where: string, found: number, known: number): StoreRefused {
  return new StoreRefused(
    `${where} has format ${found}, and this release reads up to ${known}: run the newer release that wrote it`,
  );
}

export function noStore(where: string): StoreRefused {
  return new StoreRefused(`${where} holds no hub's data: check --store and --data-dir`);
}
