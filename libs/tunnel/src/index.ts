export { MAX_MESSAGE_BYTES, MAX_PACKET_BYTES } from './frame.js';
export { StreamReset, type TunnelStream } from './stream.js';
export { Tunnel, type TunnelOptions } from './tunnel.js';
