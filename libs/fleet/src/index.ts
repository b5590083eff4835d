export { restoredEntry } from './bootstrap.js';
export { startHub, type Hub, type HubOptions } from './hub.js';
