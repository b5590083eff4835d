import type { Status } from '@umbra/kube';
import type { WebSocket } from 'ws';
import { CHANNELS_V4, CHANNELS_V5, openChannels, sendOn } from './channels.js';
import { errorFromStatus, parseOrUndefined } from './errors.js';
import type { Transport } from './transport.js';
import type { ExecOptions, ExecResult } from './types.js';

const Channel = { Stdin: 0, Stdout: 1, Stderr: 2, Status: 3, Resize: 4, Close: 255 } as const;
const MAX_KEPT_BYTES = 16 * 1024 * 1024;

export async function execInPod(
  transport: Transport,
  { path, command }: { path: string; command: string[] },
  { container, stdin, stdout, stderr, tty = false, sizes, mustEndInput, ...call }: ExecOptions,
): Promise<ExecResult> {
  const query = { command, container, tty, stdin: stdin !== undefined, stdout: true, stderr: !tty };
  const socket = await openChannels(transport, { ...call, path, query }, [CHANNELS_V5, CHANNELS_V4]);
  const sinks = new Map<number, NodeJS.WritableStream | undefined>([
    [Channel.Stdout, stdout],
    [Channel.Stderr, stderr],
  ]);
  try {
    if (mustEndInput && socket.protocol !== CHANNELS_V5)
      throw new Error(`${transport.server} cannot end a command's input, which takes Kubernetes 1.30 or later`);
    const textOf = await new Promise<(channel: number) => string>((resolve, reject) => {
      receive(socket, sinks).then(resolve, reject);
      if (sizes) resize(socket, sizes).catch(reject);
      if (stdin !== undefined) feed(socket, stdin).catch(reject);
    });
    const status = parseOrUndefined(textOf(Channel.Status)) as Status | undefined;
    if (!status) throw transport.failure(new Error('it closed before the command ended'), call.signal);
    return { exitCode: exitCodeOf(status), stdout: textOf(Channel.Stdout), stderr: textOf(Channel.Stderr) };
  } finally {
    socket.terminate();
  }
}

/** Passes each channel to its sink until the socket closes, and keeps the text of those that have none. */
function receive(
  socket: WebSocket,
  sinks: Map<number, NodeJS.WritableStream | undefined>,
): Promise<(channel: number) => string> {
  const kept: Buffer[][] = [];
  let keptBytes = 0;
  return new Promise((resolve, reject) => {
    socket.on('message', (message: Buffer) => {
      const channel = message[0];
      const data = message.subarray(1);
      if (channel === undefined || data.length === 0) return;
      const sink = sinks.get(channel);
      if (sink) {
        // The callback comes even when the sink has failed, which `drain` does not.
        const hasRoom = sink.write(data, (error) => (error ? reject(error) : socket.resume()));
        if (!hasRoom) socket.pause();
        return;
      }
      (kept[channel] ??= []).push(data);
      keptBytes += data.length;
      if (keptBytes > MAX_KEPT_BYTES) {
        reject(new RangeError(`the command printed over ${MAX_KEPT_BYTES} bytes: pass streams as stdout and stderr`));
      }
    });
    socket.on('close', () => resolve((channel) => Buffer.concat(kept[channel] ?? []).toString()));
    socket.resume();
  });
}

async function feed(socket: WebSocket, stdin: NonNullable<ExecOptions['stdin']>): Promise<void> {
  const chunks = typeof stdin === 'string' || stdin instanceof Uint8Array ? [stdin] : stdin;
  // A command may exit without reading its input, and that is not a failure.
  const send = (channel: number, data: Uint8Array): Promise<void> =>
    sendOn(socket, channel, data).catch(() => undefined);
  for await (const chunk of chunks) {
    if (socket.readyState !== socket.OPEN) return;
    await send(Channel.Stdin, typeof chunk === 'string' ? Buffer.from(chunk) : chunk);
  }
  if (socket.protocol === CHANNELS_V5) await send(Channel.Close, Buffer.of(Channel.Stdin));
}

async function resize(socket: WebSocket, sizes: NonNullable<ExecOptions['sizes']>): Promise<void> {
  for await (const { columns, rows } of sizes) {
    if (socket.readyState !== socket.OPEN) return;
    const size = Buffer.from(JSON.stringify({ Width: columns, Height: rows }));
    await sendOn(socket, Channel.Resize, size).catch(() => undefined);
  }
}

function exitCodeOf(status: Status): number {
  if (status.status === 'Success') return 0;
  const cause = status.details?.causes?.find(({ reason }) => reason === 'ExitCode');
  if (!cause) throw errorFromStatus(status);
  return Number(cause.message);
}
