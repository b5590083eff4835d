import type { Settings } from '@umbra/api';

/** A whole fleet reports at once after a change. The hub parses each batch in one go, and holds it until it is stored. */
const REPORT_BYTES = { fleet: 8 * 1024 * 1024, least: 2048, most: 128 * 1024 };
/**
 * `each` is about twice what a TLS handshake and a welcome cost a hub that has just started. `most` is well under the
 * 30 s after which a new leader marks an absent cluster offline.
 */
const RECONNECT_MS = { each: 30, most: 18_000 };

export type AgentLimits = Pick<Settings, 'reportBytes' | 'reconnectMs'>;

/** What each of so many agents may ask of one replica. It changes only when they double, so they are seldom told. */
export function agentLimits(agents: number): AgentLimits {
  const rounded = 2 ** Math.ceil(Math.log2(Math.max(1, agents)));
  return {
    reportBytes: Math.min(REPORT_BYTES.most, Math.max(REPORT_BYTES.least, REPORT_BYTES.fleet / rounded)),
    reconnectMs: Math.min(RECONNECT_MS.most, RECONNECT_MS.each * rounded),
  };
}
