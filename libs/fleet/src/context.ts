import type { Objects, WatchCache } from '@umbra/apiserver';
import type { Logger } from 'pino';
import type { Metrics } from '../../runtime/src/metrics.js';
import type { BoundIndex } from '../../delivery/src/index/bound-index.js';
import type { Model } from '../../delivery/src/index/indexer.js';
import type { Pacer } from '../../runtime/src/rate-limiter.js';
import type { Presence } from '../../gateway/src/replicas/presence.js';
import type { EventRecorder } from '../../controllers/src/events.js';
import type { TimeSlicer } from '../../runtime/src/time-slicer.js';

/** What the hub's controllers share. */
export type Fleet = {
  cache: WatchCache;
  objects: Objects;
  index: Model;
  bound: BoundIndex;
  presence: Presence;
  events: EventRecorder;
  pacer: Pacer;
  /** Each has a line of its own, so that a flood of reports holds up no edit. */
  turns: Record<'orders' | 'reports' | 'status', TimeSlicer>;
  metrics: Metrics;
  log: Logger;
};

/** One unbroken stretch as the leader. */
export type Term = {
  signal: AbortSignal;
  /** Throws if the lease may have run out, as it has in a process that was paused. */
  assertLeading(): void;
};
