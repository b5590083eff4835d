export { openStore } from './open.js';
export * from './store.js';
