import { randomUUID } from 'node:crypto';
import { ABSENT, RevisionConflict, type Store } from '@umbra/store';

/** Holds a `StoreId`. A restore gives the store a new one, by which everyone knows that history was rewritten. */
export const STORE_ID_KEY = 'system/store';

export type StoreId = {
  id: string;
  /** Greater than that of every ID that this one replaced. The first ID has none. */
  generation?: number;
};

/**
 * Gives a store that has gone back in time a new ID, unless another replica has done so already. `known` is the ID that
 * it had before. The rollback may have brought back a still older ID, which some agents trust, so that is replaced too.
 */
export async function renewStoreId(store: Pick<Store, 'get' | 'put'>, known: StoreId | undefined): Promise<void> {
  const generation = known?.generation ?? 0;
  for (;;) {
    const entry = await store.get(STORE_ID_KEY);
    const found = entry && (JSON.parse(entry.value) as StoreId);
    if (found && found.id !== known?.id && (found.generation ?? 0) >= generation) return;
    const renewed: StoreId = { id: randomUUID(), generation: generation + 1 };
    try {
      await store.put(STORE_ID_KEY, JSON.stringify(renewed), entry?.revision ?? ABSENT);
      return;
    } catch (error) {
      if (!(error instanceof RevisionConflict)) throw error;
    }
  }
}
