export * from './behaviour.js';
export { readObjectBody } from './body.js';
export { WatchCache } from './cache/watch-cache.js';
export { collectGarbage } from './garbage/collector.js';
export { Kinds } from './kinds.js';
export { Objects } from './objects.js';
export * from './record.js';
export { registerApi, type ApiOptions } from './routes.js';
export { createServer, type ServerOptions } from './server.js';
