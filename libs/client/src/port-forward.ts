import { Duplex } from 'node:stream';
import { badRequest, StatusError } from '@umbra/kube';
import { CHANNELS_V4, openChannels, sendOn } from './channels.js';
import type { Transport } from './transport.js';
import type { CallOptions } from './types.js';

const DATA_CHANNEL = 0;
const ABNORMAL_CLOSURE = 1006;
/** Each channel opens with the number of the port that it is for. */
const PORT_BYTES = 2;

export async function connectToPod(
  transport: Transport,
  { path, port }: { path: string; port: number },
  options: CallOptions,
): Promise<Duplex> {
  if (!Number.isInteger(port) || port < 1 || port > 65535) throw badRequest(`${port} is not a port from 1 to 65535`);
  const socket = await openChannels(transport, { ...options, path, query: { ports: port } }, [CHANNELS_V4]);
  const connection = new Duplex({
    allowHalfOpen: false,
    read: () => socket.resume(),
    write: (chunk: Buffer, _encoding, done) => void sendOn(socket, DATA_CHANNEL, chunk).then(() => done(), done),
    destroy: (error, done) => {
      socket.terminate();
      done(error);
    },
  });
  const started = new Set<number | undefined>();
  socket.on('message', (message: Buffer) => {
    const channel = message[0];
    const data = message.subarray(started.has(channel) ? 1 : 1 + PORT_BYTES);
    started.add(channel);
    if (data.length === 0) return;
    if (channel !== DATA_CHANNEL) connection.destroy(new StatusError(502, 'BadGateway', data.toString()));
    else if (!connection.push(data)) socket.pause();
  });
  socket.on('close', (code) => {
    if (code === ABNORMAL_CLOSURE) connection.destroy(transport.failure(new Error('it was cut'), options.signal));
    else connection.push(null);
  });
  return connection;
}
