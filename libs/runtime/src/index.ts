export { backoffMs } from './backoff.js';
export { ConcurrencyLimit } from './concurrency-limit.js';
export { createDispatcher } from './dispatcher.js';
export { eachAtOnce } from './each-at-once.js';
export { createLog } from './log.js';
export { Metrics } from './metrics.js';
export { proxyUrlFor } from './proxy.js';
export { RateLimiter } from './rate-limiter.js';
export {
  addressArgument,
  commonSettings,
  countArgument,
  durationArgument,
  httpsUrlArgument,
  listArgument,
  listenError,
  runProgram,
  setting,
  SetupError,
  stopSignal,
} from './settings.js';
export { sleep } from './sleep.js';
export { inSlice, inSlices, TimeSlice, TimeSlicer } from './time-slicer.js';
export { onUpgrade } from './upgrades.js';
export { WorkQueue, type WorkQueueOptions } from './work-queue.js';
export { destroySocket } from './sockets.js';
