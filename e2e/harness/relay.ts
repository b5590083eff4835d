import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export interface Relay {
  /** The target's URL, with the relay's port in place of its own. */
  url: string;
  /** Drops every connection, and each new one until `mend`. */
  cut(): void;
  /** Keeps connections open, but passes nothing on until `mend`. */
  stall(): void;
  mend(): void;
  /** Drops every connection, and leads new ones to another server, as an address does after a failover. */
  redirect(target: string): void;
  stop(): Promise<void>;
}

const portOf = (url: string): number => Number(new URL(url).port);

/** A breakable TCP path to a server on loopback. With `others`, each connection goes to any of them all, as through a load balancer. */
export async function startRelay(target: string, others: readonly string[] = []): Promise<Relay> {
  const url = new URL(target);
  let ports = [target, ...others].map(portOf);
  const peers = new Map<Socket, Socket>();
  let state: 'open' | 'cut' | 'stalled' = 'open';

  const pair = (from: Socket, to: Socket): void => {
    peers.set(from, to);
    from.on('error', () => to.destroy()).on('close', () => peers.delete(from));
    if (state === 'open') from.pipe(to);
  };
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    if (state === 'cut') return void near.destroy();
    const port = ports[randomInt(ports.length)] ?? 0;
    const far = connect({ host: '127.0.0.1', port, allowHalfOpen: true, noDelay: true });
    pair(near, far);
    pair(far, near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.port = String((server.address() as AddressInfo).port);

  const become = (next: typeof state): void => {
    state = next;
    for (const [from, to] of peers) {
      from.unpipe(to);
      if (next === 'cut') from.destroy();
      if (next === 'open') from.pipe(to);
    }
  };
  return {
    url: url.href.replace(/\/$/, ''),
    cut: () => become('cut'),
    stall: () => become('stalled'),
    mend: () => become('open'),
    redirect: (next) => {
      become('cut');
      ports = [portOf(next)];
      become('open');
    },
    stop: async () => {
      become('cut');
      await once(server.close(), 'close');
    },
  };
}
