import { existsSync } from 'node:fs';
import { MAX_SEALED_BYTES, type Encryption } from './cipher.js';
import { createKeyFile, HOW_TO_MAKE_A_KEY, readKeyFile } from './key-file.js';
import type { KeyRotation } from './key-rotation.js';
import { Keyring } from './keyring.js';
import { openDriver } from './open.js';
import { SealedStore } from './sealed-store.js';
import { FORMAT, parseFinishedStamp, STAMP_KEY, type Stamp } from './stamp.js';
import { ABSENT, listAll, RevisionConflict, StoreRefused, type Store } from './store.js';
import { upgradeStore } from './upgrade.js';

export interface HubStoreOptions extends Encryption {
  url: string;
  /** Whether a new store may have its key file made for it. One that holds data never does. */
  createKey: boolean;
  log: { info(fields: object, message: string): void };
}

/**
 * Opens a store for a hub to run on: its format and key are checked, an older format is upgraded, and its secrets are
 * encrypted at rest.
 */
export async function openHubStore(options: HubStoreOptions): Promise<Store & { keys: KeyRotation }> {
  const store = await openDriver(options.url, { maxValueBytes: MAX_SEALED_BYTES });
  try {
    const keyring = await unlock(store, options);
    const from = await upgradeStore(store);
    if (from !== undefined)
      options.log.info({ from, to: FORMAT }, "upgraded the store's format; earlier releases can no longer use it");
    return new SealedStore(store, keyring);
  } catch (error) {
    await store.close();
    throw error;
  }
}

async function unlock(store: Store, options: HubStoreOptions): Promise<Keyring> {
  const stamp = await store.get(STAMP_KEY);
  if (stamp) return Keyring.open(options, parseFinishedStamp(stamp.value), 'the store');
  // Replicas start together. Whichever stamps the store first decides, and the others check their keys against it.
  const { entries } = await listAll(store);
  if (entries.length === 0) await initialise(store, options);
  else if (!entries.some(({ key }) => key === STAMP_KEY)) {
    throw new StoreRefused('the store has data but no record of its format: give --store an empty one');
  }
  return unlock(store, options);
}

async function initialise(store: Store, options: HubStoreOptions): Promise<void> {
  const { encryptionKeyFile: file, createKey, log } = options;
  if (createKey && !existsSync(file) && (await createKeyFile(file))) {
    log.info({ file }, 'created the encryption key; keep a copy, as no backup can be restored without it');
  }
  const cipher = await readKeyFile(options);
  if (!cipher)
    throw new StoreRefused(`there is no encryption key at ${file}: ${HOW_TO_MAKE_A_KEY}, and give it to every replica`);
  const stamp: Stamp = { format: FORMAT, keyFingerprint: cipher.fingerprint };
  await store.put(STAMP_KEY, JSON.stringify(stamp), ABSENT).catch((error: unknown) => {
    if (!(error instanceof RevisionConflict)) throw error;
  });
}
