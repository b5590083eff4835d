export { backupStore, restoreStore, type BackupSummary, type RestoreOptions } from './backup.js';
export type { Encryption } from './cipher.js';
export { openHubStore, type HubStoreOptions } from './hub-store.js';
export type { AwaitReplicas, KeyRotation, KeysHeld } from './key-rotation.js';
export { openStore } from './open.js';
export { RollbackLatch } from './rollback-latch.js';
export * from './store.js';
