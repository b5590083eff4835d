import { noStore } from './driver.js';
import { FORMAT, parseFinishedStamp, STAMP_KEY, type Stamp } from './stamp.js';
import { ABSENT, RevisionConflict, type Store } from './store.js';

/**
 * A hub of format 1 reads the stamp only when it starts, so one that is still running would go on to act on newer
 * records. This record stops it. That hub decrypts whatever is under `secrets/`, and neither its watch nor its list gets
 * past a value that it cannot decrypt. So it keeps the last state that it understood, answers no request, and loses its
 * leases. Its log shows this key, which is why the key is a sentence.
 */
export const FENCE_KEY = 'secrets/a-newer-release-has-upgraded-the-store/stop-this-replica';

/** Whether the write was made, and not forestalled by another replica's. */
function wins(write: Promise<number>): Promise<boolean> {
  return write.then(
    () => true,
    (error: unknown) => {
      if (error instanceof RevisionConflict) return false;
      throw error;
    },
  );
}

async function raiseStamp(store: Store): Promise<number | undefined> {
  for (;;) {
    const entry = await store.get(STAMP_KEY);
    if (!entry) throw noStore('the store');
    const stamp = parseFinishedStamp(entry.value);
    if (stamp.format === FORMAT) return undefined;
    const raised: Stamp = { ...stamp, format: FORMAT };
    if (await wins(store.put(STAMP_KEY, JSON.stringify(raised), entry.revision))) return stamp.format;
  }
}

/**
 * Shuts earlier releases out of a store, so that it may take records of today's format. Every replica does this before
 * it writes anything else, so it does not matter which comes first, or whether one dies between the two writes.
 * Resolves to the format that the store had, if this call changed it.
 */
export async function upgradeStore(store: Store): Promise<number | undefined> {
  const from = await raiseStamp(store);
  if (store.shared && !(await store.get(FENCE_KEY))) await wins(store.put(FENCE_KEY, '', ABSENT));
  return from;
}
