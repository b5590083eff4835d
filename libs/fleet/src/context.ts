import type { Objects, WatchCache } from '@umbra/apiserver';
import type { Logger } from 'pino';
import type { Metrics } from './metrics.js';
import type { BoundIndex } from './model/bound-index.js';
import type { Model } from './model/model.js';
import type { Pacer } from './pacer.js';
import type { Presence } from './replicas/presence.js';
import type { EventRecorder } from './status/events.js';
import type { Turns } from './turns.js';

/** What the hub's controllers share. */
export type Fleet = {
  cache: WatchCache;
  objects: Objects;
  model: Model;
  bound: BoundIndex;
  presence: Presence;
  events: EventRecorder;
  pacer: Pacer;
  /** Each has a line of its own, so that a flood of reports holds up no edit. */
  turns: Record<'orders' | 'reports' | 'status', Turns>;
  metrics: Metrics;
  log: Logger;
};

/** One unbroken stretch as the leader. */
export type Term = {
  signal: AbortSignal;
  /** Throws if the lease may have run out, as it has in a process that was paused. */
  assertLeading(): void;
};
