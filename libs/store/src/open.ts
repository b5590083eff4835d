import type { Driver, DriverOptions } from './driver.js';
import { MAX_VALUE_BYTES, StoreRefused, type Store } from './store.js';

/** Opens `sqlite:PATH`, `postgres://…` or `crd:[KUBECONFIG]` as it is, with no encryption. */
export function openStore(url: string): Promise<Store> {
  return openDriver(url, { maxValueBytes: MAX_VALUE_BYTES });
}

/** Each driver is loaded only when chosen: they are large, and SQLite's is a native module. */
export async function openDriver(url: string, options: DriverOptions): Promise<Driver> {
  const [, scheme, rest = ''] = /^([a-z]+):(.*)$/s.exec(url) ?? [];
  if (scheme === 'sqlite' && rest !== '') {
    const { SqliteStore } = await import('./sqlite/sqlite-store.js');
    return new SqliteStore(rest, options);
  }
  if (scheme === 'postgres' || scheme === 'postgresql') {
    const { PostgresStore } = await import('./postgres/postgres-store.js');
    return PostgresStore.open(url, options);
  }
  if (scheme === 'crd') {
    const { CrdStore } = await import('./crd/crd-store.js');
    return CrdStore.open(rest, options);
  }
  // The URL is not repeated, as it may hold a password.
  throw new StoreRefused('the store must be given as sqlite:PATH, postgres://USER@HOST/DATABASE or crd:[KUBECONFIG]');
}
