import type { Server, Socket } from 'node:net';
import { PROTOCOL } from '@umbra/api';
import { TimeSlicer } from '@umbra/runtime';

const FIRST_BYTES_TIMEOUT_MS = 30_000;

/**
 * A TLS handshake takes milliseconds, and a fleet that returns sends hundreds at once. Agents' handshakes begin one in
 * each turn of the event loop, and everyone else's at once. An agent is known by the protocol that it offers in its
 * first bytes, which only decides its place in line. `others` are lines that give way to a new connection.
 *
 * None begins before the returned function is called, so whoever comes while the hub ends its start waits, and is not refused.
 */
export function paceHandshakes(server: Server, others: readonly TimeSlicer[], signal: AbortSignal): () => void {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const agents = new TimeSlicer({ sliceMs: 0 });
  const waiting = new Set<Socket>();
  const listeners = server.listeners('connection') as ((socket: Socket) => void)[];
  signal.addEventListener('abort', () => waiting.forEach((socket) => socket.destroy()));

  server.removeAllListeners('connection').on('connection', (socket: Socket) => {
    for (const slicer of [agents, ...others]) slicer.giveWay();
    const drop = (): void => void socket.destroy();
    const begin = (): void => {
      if (!waiting.delete(socket) || socket.destroyed) return;
      for (const listener of listeners) listener.call(server, socket);
    };
    const silence = setTimeout(drop, FIRST_BYTES_TIMEOUT_MS);
    waiting.add(socket);
    socket.on('error', drop).once('end', drop);
    socket.once('close', () => {
      clearTimeout(silence);
      waiting.delete(socket);
    });
    socket.once('data', (first: Buffer) => {
      clearTimeout(silence);
      socket.off('end', drop).pause().unshift(first);
      void opened.then(() => (first.includes(PROTOCOL) ? agents.run(begin) : begin()));
    });
  });
  return open;
}
