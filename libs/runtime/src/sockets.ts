import type { Socket } from 'node:net';

/** A listener for any socket. A closure would keep all that is in its scope in memory for as long as the socket is open. */
export function destroySocket(this: Socket): void {
  this.destroy();
}
