import { eachAtOnce } from '@umbra/runtime';
import { readBackup, writeBackup, type Pair } from './backup-file.js';
import { MAX_SEALED_BYTES, type Encryption } from './cipher.js';
import { noStore, type Driver } from './driver.js';
import { Keyring } from './keyring.js';
import { openDriver } from './open.js';
import { parseFinishedStamp, parseStamp, STAMP_KEY, type Stamp } from './stamp.js';
import { ABSENT, listAll, StoreRefused } from './store.js';
import { FENCE_KEY } from './upgrade.js';

export interface BackupSummary {
  entries: number;
  /** The revision that the backup was taken at. */
  revision: number;
  createdAt: string;
}

export interface RestoreOptions extends Encryption {
  url: string;
  file: string;
  /** Sees each entry decrypted, and gives what to restore in its place, if anything. */
  transform?: (entry: Pair) => Pair | undefined;
}

/** Few enough that as many values of the largest size fit a driver's queue. */
const CONCURRENT_WRITES = 32;

/** Copies a store as it is at one moment. Its hub may be running. No key is needed, as secrets stay encrypted. */
export async function backupStore({ url, file }: { url: string; file: string }): Promise<BackupSummary> {
  const store = await openDriver(url, { maxValueBytes: MAX_SEALED_BYTES, readOnly: true });
  const { entries: stored, revision } = await listAll(store).finally(() => store.close());
  const entries = stored.filter(({ key }) => key !== FENCE_KEY);
  const stamp = entries.find(({ key }) => key === STAMP_KEY);
  if (!stamp) throw noStore('the store');
  parseFinishedStamp(stamp.value);
  const createdAt = new Date().toISOString();
  await writeBackup(file, { revision, createdAt, entries });
  return { entries: entries.length - 1, revision, createdAt };
}

/**
 * Fills an empty store of any driver, or one that an earlier restore left unfinished. The store has the backup's format
 * until a hub opens it.
 */
export async function restoreStore({
  url,
  file,
  transform = (entry) => entry,
  ...encryption
}: RestoreOptions): Promise<BackupSummary> {
  const { entries, revision, createdAt } = await readBackup(file);
  const taken = parseStamp(entries.find(({ key }) => key === STAMP_KEY)?.value ?? '', file);
  const cipher = await Keyring.open(encryption, taken, 'the backup');
  // Every value is sealed again, which ends a rotation that the backup caught midway.
  const stamp: Stamp = { ...taken, previousKeys: undefined };
  const restored = entries.flatMap(({ key, value }) => {
    const entry = key === STAMP_KEY ? undefined : transform({ key, value: cipher.unseal(key, value) });
    return entry ? { key: entry.key, value: cipher.seal(entry.key, entry.value) } : [];
  });

  const store = await openDriver(url, { maxValueBytes: MAX_SEALED_BYTES });
  try {
    const claimedAt = await claim(store, stamp);
    // Values and clients remember revisions of the old store, and none of those may look newer than this one's.
    await store.advanceTo(revision);
    await eachAtOnce(restored, CONCURRENT_WRITES, ({ key, value }) => store.put(key, value, ABSENT));
    await store.put(STAMP_KEY, JSON.stringify(stamp), claimedAt);
  } finally {
    await store.close();
  }
  return { entries: restored.length, revision, createdAt };
}

/** Marks the store as being restored, and leaves nothing else in it. Resolves to the mark's revision. */
async function claim(store: Driver, stamp: Stamp): Promise<number> {
  const { entries } = await listAll(store);
  const earlier = entries.find(({ key }) => key === STAMP_KEY);
  if (entries.length > 0 && !(earlier && parseStamp(earlier.value, 'the store').restoring)) {
    throw new StoreRefused("the store already holds a hub's data: restore into an empty one");
  }
  const claimedAt = await store.put(
    STAMP_KEY,
    JSON.stringify({ ...stamp, restoring: true }),
    earlier?.revision ?? ABSENT,
  );
  const leftovers = entries.filter((entry) => entry !== earlier);
  await eachAtOnce(leftovers, CONCURRENT_WRITES, ({ key, revision }) => store.delete(key, revision));
  return claimedAt;
}
