import { BATCH_BYTES, type Settings } from '@umbra/api';

/** A whole fleet reports at once after a change. The hub parses each batch in one go, and holds it until it is stored. */
const REPORT_BYTES = { fleet: 8 * 1024 * 1024, least: 2048, most: 128 * 1024 };
/**
 * `each` is several times what a TLS handshake and a welcome cost a hub that has just started, and holds until the whole
 * would be over `usual`. A fleet that is larger still needs `least` for each, or handshakes time out in the queue.
 * All of it is well within the time after which a new leader marks an absent cluster offline.
 */
const RECONNECT_MS = { each: 30, usual: 18_000, least: 2.5 };

export type AgentLimits = Pick<Settings, 'reportBytes' | 'reconnectMs'>;

/** What each of so many agents may ask of one replica. It changes only when they double, so they are seldom told. */
export function agentLimits(agents: number): AgentLimits {
  const rounded = 2 ** Math.ceil(Math.log2(Math.max(1, agents)));
  return {
    reportBytes: Math.min(REPORT_BYTES.most, Math.max(REPORT_BYTES.least, REPORT_BYTES.fleet / rounded)),
    reconnectMs: Math.max(Math.min(RECONNECT_MS.usual, RECONNECT_MS.each * rounded), RECONNECT_MS.least * rounded),
  };
}

/** A TLS socket keeps a buffer as large as its largest write, for as long as it is open. */
const ORDER_BYTES = { fleet: 8 * 1024 * 1024, least: 3 * 1024 };

/** A batch of orders to one of so many agents ends once it is this large. */
export function orderBatchBytes(agents: number): number {
  return Math.min(BATCH_BYTES, Math.max(ORDER_BYTES.least, ORDER_BYTES.fleet / agents));
}
