import type { Server, Socket } from 'node:net';
import { PROTOCOL } from '@umbra/api';
import { ConcurrencyLimit, TimeSlicer } from '@umbra/runtime';

const FIRST_BYTES_TIMEOUT_MS = 30_000;
/**
 * How many agents' handshakes may be under way, since their second halves can all arrive in one turn, which nothing paces.
 * One that takes longer than `ms` goes on, but is no longer counted, so slow peers cannot keep the others out.
 */
const UNDER_WAY = { most: 64, ms: 500 };

/** The same for a socket and for the TLS socket over it. */
const peerOf = ({ remoteAddress, remotePort }: Socket): string => `${remoteAddress} ${remotePort}`;

/**
 * A TLS handshake takes milliseconds, and a fleet that returns sends hundreds at once. Agents' handshakes begin one in
 * each turn of the event loop, and everyone else's at once. An agent is known by the protocol that it offers in its
 * first bytes, which only decides its place in line. `others` are lines that give way to a new connection.
 *
 * None begins before the returned function is called, so whoever comes while the hub ends its start waits, and is not refused.
 */
export function paceHandshakes(
  server: Server,
  others: readonly TimeSlicer[],
  signal: AbortSignal,
  underWay = UNDER_WAY,
): () => void {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const agents = new TimeSlicer({ sliceMs: 0, isPatient: true });
  const limit = new ConcurrencyLimit(underWay.most);
  const endings = new Map<string, () => void>();
  const waiting = new Set<Socket>();
  const listeners = server.listeners('connection') as ((socket: Socket) => void)[];
  signal.addEventListener('abort', () => waiting.forEach((socket) => socket.destroy()));
  server.on('secureConnection', (socket: Socket) => endings.get(peerOf(socket))?.());

  const ending = (socket: Socket): Promise<void> =>
    new Promise((resolve) => {
      if (socket.destroyed) return resolve();
      const peer = peerOf(socket);
      const end = (): void => {
        clearTimeout(timer);
        endings.delete(peer);
        socket.off('close', end);
        resolve();
      };
      const timer = setTimeout(end, underWay.ms).unref();
      endings.set(peer, end);
      socket.on('close', end);
    });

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
      const beginInTurn = (): Promise<void> => limit.run(() => agents.run(begin).then(() => ending(socket)));
      void opened.then(first.includes(PROTOCOL) ? beginInTurn : begin);
    });
  });
  return open;
}
