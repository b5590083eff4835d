export { loadAssets } from './assets.js';
export type { Backend } from './backend.js';
export { OidcLogin } from './oidc.js';
export { OneTimeLinks } from './one-time-links.js';
export { serveConsole } from './server.js';
