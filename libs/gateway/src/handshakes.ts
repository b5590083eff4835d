import type { Server, Socket } from 'node:net';
import { PROTOCOL } from '@umbra/api';
import { ConcurrencyLimit, destroySocket, TimeSlicer } from '@umbra/runtime';

const FIRST_BYTES_TIMEOUT_MS = 30_000;
/**
 * How many agents' handshakes may be under way, since their second halves can all arrive in one turn, which nothing paces.
 * One that takes longer than `ms` goes on, but is no longer counted, so slow peers cannot keep the others out.
 */
const UNDER_WAY = { most: 64, ms: 500 };

/** The same for a socket and for the TLS socket over it. */
const peerOf = ({ remoteAddress, remotePort }: Socket): string => `${remoteAddress} ${remotePort}`;

/** A connection that ends before it has said anything, or is silent for too long, is closed. */
function onFirstBytes(socket: Socket, listener: (first: Buffer) => void): void {
  const silence = setTimeout(() => socket.destroy(), FIRST_BYTES_TIMEOUT_MS);
  const stopTimer = (): void => clearTimeout(silence);
  socket.on('error', destroySocket).on('end', destroySocket).on('close', stopTimer);
  socket.once('data', (first: Buffer) => {
    stopTimer();
    socket.off('end', destroySocket).off('close', stopTimer).pause().unshift(first);
    listener(first);
  });
}

/** What it returns resolves once a socket's handshake has ended, either way, or has taken `ms`. */
function watchHandshakes(server: Server, ms: number): (socket: Socket) => Promise<void> {
  const endings = new Map<string, () => void>();
  server.on('secureConnection', (socket: Socket) => endings.get(peerOf(socket))?.());
  return (socket) =>
    new Promise((resolve) => {
      if (socket.destroyed) return resolve();
      const peer = peerOf(socket);
      const end = (): void => {
        clearTimeout(timer);
        endings.delete(peer);
        socket.off('close', end);
        resolve();
      };
      const timer = setTimeout(end, ms).unref();
      endings.set(peer, end);
      socket.on('close', end);
    });
}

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
  const ending = watchHandshakes(server, underWay.ms);
  const waiting = new Set<Socket>();
  const listeners = server.listeners('connection') as ((socket: Socket) => void)[];
  signal.addEventListener('abort', () => waiting.forEach((socket) => socket.destroy()));

  function forget(this: Socket): void {
    waiting.delete(this);
  }
  const begin = (socket: Socket): void => {
    if (!waiting.delete(socket) || socket.destroyed) return;
    for (const listener of listeners) listener.call(server, socket);
  };
  const beginInTurn = (socket: Socket): Promise<void> =>
    limit.run(() => agents.run(() => begin(socket)).then(() => ending(socket)));

  server.removeAllListeners('connection').on('connection', (socket: Socket) => {
    for (const slicer of [agents, ...others]) slicer.giveWay();
    waiting.add(socket.on('close', forget));
    onFirstBytes(socket, (first) => {
      void opened.then(() => (first.includes(PROTOCOL) ? beginInTurn(socket) : begin(socket)));
    });
  });
  return open;
}
