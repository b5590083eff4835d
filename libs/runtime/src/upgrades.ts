import { ServerResponse, type IncomingMessage, type Server } from 'node:http';
import type { Socket } from 'node:net';
import { destroySocket } from './sockets.js';

/**
 * Node hands over an upgrade at once, even if the reply to an earlier request still has the socket. A caller that reuses
 * its connection can have read all of that reply by then, and a second reply on the socket would throw.
 */
function whenFree(socket: Socket & { _httpMessage?: ServerResponse | null }, begin: () => void): void {
  if (socket.destroyed) return;
  if (socket._httpMessage) socket._httpMessage.once('close', () => whenFree(socket, begin));
  else begin();
}

/** Gives each upgrade request a response, as any other has. Any answer but 101 closes the socket. */
export function onUpgrade(
  server: Server,
  answer: (request: IncomingMessage, response: ServerResponse, head: Buffer) => void,
): void {
  server.on('upgrade', (request: IncomingMessage, socket: Socket, head: Buffer) => {
    socket.on('error', destroySocket);
    whenFree(socket, () => {
      const response = new ServerResponse(request);
      response.shouldKeepAlive = false;
      // The end of an earlier reply starts the timer for an idle connection.
      response.assignSocket(socket.setTimeout(0));
      response.on('finish', () => socket.destroySoon());
      answer(request, response, head);
    });
  });
}
