import type { Tunnel, TunnelOptions } from '@umbra/tunnel';

/** What the hub needs of the tunnel to an agent. Whatever is sent after `close` is dropped. */
export type AgentConnection = Pick<
  Tunnel,
  'send' | 'drained' | 'open' | 'close' | 'closed' | 'lastHeardAt' | 'streamCount'
>;

/** Starts a connection that hands what it receives to these. */
export type Connect = (receiver: Pick<TunnelOptions, 'onMessage' | 'defer'>) => AgentConnection;
