// The part of the client that also runs in a browser.
export { segment } from './discovery.js';
export { ObjectClient } from './object-client.js';
export type * from './revision-types.js';
export type * from './types.js';
export { withQuery, type Wire, type WireEvent, type WireLine } from './wire.js';
