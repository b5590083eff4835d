export { restoredEntry } from '../../../apps/hub/src/bootstrap.js';
export { startHub, type Hub, type HubOptions } from '../../../apps/hub/src/hub.js';
