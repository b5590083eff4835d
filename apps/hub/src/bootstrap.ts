import { randomUUID } from 'node:crypto';
import { Authority, createAuthority, type AuthorityRecord } from '@umbra/access';
import { OBJECTS, STORE_ID_KEY, withoutField, type WatchCache } from '@umbra/apiserver';
import { AUTHORITY_KEY, DIFFERENCES, DIVISION_KEY, LEADER_KEY, REPLICAS, SUMMARIES } from '@umbra/delivery';

/** Gives a new store its ID. Of replicas that start together, the first to write wins, here and below. */
export async function ensureStoreId(cache: WatchCache): Promise<void> {
  await cache.update(STORE_ID_KEY, (current) => (current ? undefined : { id: randomUUID() }));
}

/** Gives a way to read the CA as it is at any time. */
export async function ensureAuthority(cache: WatchCache): Promise<() => Authority> {
  const stored = await cache.update<AuthorityRecord>(AUTHORITY_KEY, (current) =>
    current ? undefined : createAuthority(),
  );
  return () => Authority.of((cache.get<AuthorityRecord>(AUTHORITY_KEY) ?? stored)?.value as AuthorityRecord);
}

type StoredEntry = { key: string; value: string };

const LEFT_BEHIND = {
  keys: [STORE_ID_KEY, LEADER_KEY, DIVISION_KEY],
  prefixes: [`${REPLICAS}/`, `${DIFFERENCES}/`, SUMMARIES],
};

/**
 * An entry of a backup as it goes into a new store. With no store ID, the hub makes a new one, and every agent holds
 * what it has until an administrator accepts. Leases and revisions of the old store mean nothing in the new.
 */
export function restoredEntry({ key, value }: StoredEntry): StoredEntry | undefined {
  if (LEFT_BEHIND.keys.includes(key) || LEFT_BEHIND.prefixes.some((prefix) => key.startsWith(prefix))) return undefined;
  return { key, value: key.startsWith(OBJECTS) ? withoutField(value, 'authoredAt') : value };
}
