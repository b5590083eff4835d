import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { encodeFrame, FrameType, MAX_CHUNK_BYTES, MAX_MESSAGE_BYTES, MAX_PACKET_BYTES, WINDOW_BYTES } from './frame.js';
import { StreamReset, type TunnelStream } from './stream.js';
import { MAX_STREAMS, Tunnel, type TunnelOptions } from './tunnel.js';

const MIB = 1024 * 1024;
const quiet = { keepAliveMs: 60_000, onMessage: () => undefined };
const eventually = <T>(read: () => T) => expect.poll(read, { timeout: 20_000, interval: 5 });

async function sockets(): Promise<[WebSocket, WebSocket]> {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, maxPayload: MAX_PACKET_BYTES });
  await once(server, 'listening');
  const dialled = new WebSocket(`ws://127.0.0.1:${(server.address() as AddressInfo).port}`, {
    maxPayload: MAX_PACKET_BYTES,
  });
  const [[accepted]] = await Promise.all([once(server, 'connection'), once(dialled, 'open')]);
  server.close();
  onTestFinished(() => [accepted, dialled].forEach((socket) => socket.terminate()));
  return [accepted, dialled];
}

async function connect(agentOptions: Partial<TunnelOptions> = {}, hubOptions: Partial<TunnelOptions> = {}) {
  const [hubSocket, agentSocket] = await sockets();
  const hub = new Tunnel(hubSocket, { ...quiet, side: 'hub', ...hubOptions });
  const agent = new Tunnel(agentSocket, { ...quiet, side: 'agent', ...agentOptions });
  return { hub, agent, hubSocket, agentSocket };
}

function echo(stream: TunnelStream): void {
  stream.respond({ saw: stream.header });
  stream.pipe(stream);
}

/** Fills the stream for as long as it will take more. */
function flood(stream: TunnelStream): void {
  const chunk = Buffer.alloc(MAX_CHUNK_BYTES);
  stream.respond({});
  new Readable({
    read(this: Readable) {
      this.push(chunk);
    },
  }).pipe(stream);
}

describe('control messages', () => {
  it('arrive whole and in order, up to the largest', async () => {
    const received: unknown[] = [];
    const { hub } = await connect({ onMessage: (message) => received.push(message) });
    const sizes = [2, MAX_CHUNK_BYTES, MAX_MESSAGE_BYTES, MAX_CHUNK_BYTES + 1, 3];
    for (const size of sizes) hub.send(JSON.stringify('x'.repeat(size - 2)));
    hub.send({ last: 'é' });
    await eventually(() => received.at(-1)).toEqual({ last: 'é' });
    expect(received.slice(0, -1).map((message) => JSON.stringify(message).length)).toEqual(sizes);
    expect(() => hub.send(['x'.repeat(MAX_MESSAGE_BYTES)])).toThrow(RangeError);
  });

  it('go out before the reason for closing does', async () => {
    const onMessage = vi.fn();
    const { hub, agent } = await connect({ onMessage });
    const reason = 'a reason longer than a WebSocket close frame can hold, '.repeat(5);
    hub.send({ farewell: true });
    hub.close(reason);
    expect(await agent.closed).toBe(reason);
    expect(onMessage).toHaveBeenCalledWith({ farewell: true });
  });

  it('make a sender wait while the peer does not read', async () => {
    let received = 0;
    const { hub, agentSocket } = await connect({ onMessage: () => received++ });
    agentSocket.pause();
    for (let count = 0; count < 40; count++) hub.send(['x'.repeat(MIB)]);
    const receivedWhenDrained = hub.drained().then(() => received);
    agentSocket.resume();
    expect(await receivedWhenDrained).toBeGreaterThan(0);
    await eventually(() => received).toBe(40);
  });

  it('cut a peer that falls too far behind', async () => {
    const { hub, agentSocket } = await connect();
    agentSocket.pause();
    for (let count = 0; count < 70; count++) hub.send(['x'.repeat(MIB)]);
    expect(await hub.closed).toContain('not reading');
    await hub.drained();
  });
});

describe('streams', () => {
  it('carry any writes intact, many at once and from either side', async () => {
    const { hub, agent } = await connect({ onStream: echo }, { onStream: echo });
    const writes = fc.array(fc.oneof(fc.nat(10), fc.nat(2 * WINDOW_BYTES)), { maxLength: 6 });
    const plans = fc.sample(writes, { seed: 1, numRuns: 40 });
    await Promise.all(
      plans.map(async (sizes, index) => {
        const stream = (index % 2 ? hub : agent).open({ index });
        const chunks = sizes.map((size) => randomBytes(size));
        Readable.from(chunks).pipe(stream);
        expect(await stream.response).toEqual({ saw: { index } });
        expect((await buffer(stream)).equals(Buffer.concat(chunks))).toBe(true);
      }),
    );
    await eventually(() => hub.streamCount + agent.streamCount).toBe(0);
  });

  it('send a small answer, head, body and end, as one WebSocket message', async () => {
    const onStream = (stream: TunnelStream): void => {
      stream.respond({ status: 200 });
      stream.end('body');
    };
    const { hub, hubSocket } = await connect({ onStream });
    const packets = vi.fn();
    hubSocket.on('message', packets);
    expect(await text(hub.open({}).end())).toBe('body');
    expect(packets).toHaveBeenCalledOnce();
  });

  it('hold no more than their credit for a stalled reader, while others run on', async () => {
    const { hub } = await connect({ onStream: (stream) => (stream.header.flood ? flood(stream) : echo(stream)) });
    const stalled = hub.open({ flood: true });
    await eventually(() => stalled.readableLength).toBe(WINDOW_BYTES);
    expect((await buffer(hub.open({}).end(Buffer.alloc(8 * MIB)))).length).toBe(8 * MIB);
    expect(stalled.readableLength).toBe(WINDOW_BYTES);

    stalled.read();
    await eventually(() => stalled.readableLength).toBe(WINDOW_BYTES);
  });

  it('never put more than the cap on the socket, and share it in turn', async () => {
    const { hub, agentSocket } = await connect({ onStream: flood });
    let mostUnsent = 0;
    const received = Array.from({ length: 100 }, () => 0);
    received.forEach((_, index) =>
      hub.open({}).on('data', (chunk: Buffer) => {
        received[index]! += chunk.length;
        mostUnsent = Math.max(mostUnsent, agentSocket.bufferedAmount);
      }),
    );
    await eventually(() => Math.min(...received)).toBeGreaterThan(2 * WINDOW_BYTES);
    expect(Math.max(...received) - Math.min(...received)).toBeLessThanOrEqual(2 * WINDOW_BYTES);
    expect(mostUnsent).toBeLessThan(MAX_PACKET_BYTES);
  });

  it('pass a reset on with its reason, even after a half-close', async () => {
    const accepted: TunnelStream[] = [];
    const { hub, agent } = await connect({ onStream: (stream) => accepted.push(stream) });
    const [refused, abandoned] = [hub.open({}), hub.open({}).end('unread')];
    await eventually(() => accepted[1]?.readableLength).toBe(6);
    accepted[0]!.destroy(new Error('no route'));
    await expect(refused.response).rejects.toEqual(new StreamReset('no route'));
    abandoned.destroy();
    await eventually(() => accepted[1]!.errored).toBeInstanceOf(StreamReset);
    expect(hub.streamCount + agent.streamCount).toBe(0);
  });

  it('deliver a whole answer though its sender stopped reading the request', async () => {
    const onStream = (stream: TunnelStream): void => {
      stream.respond({ status: 413 });
      stream.end('too large', () => stream.destroy());
    };
    const { hub } = await connect({ onStream });
    const upload = hub.open({});
    upload.write(Buffer.alloc(MIB));
    await eventually(() => hub.streamCount).toBe(0);
    expect(await text(upload)).toBe('too large');
  });

  it('fail when the connection is cut, as do those opened later', async () => {
    const { hub, agentSocket } = await connect({ onStream: echo });
    const stream = hub.open({});
    await stream.response;
    agentSocket.terminate();
    await expect(text(stream)).rejects.toThrow('the tunnel closed');
    await expect(hub.open({}).response).rejects.toThrow(StreamReset);
    expect(hub.streamCount).toBe(0);
  });

  it('are refused beyond the limit, and by a side that takes none', async () => {
    const { hub, agent } = await connect({ onStream: echo });
    await expect(agent.open({}).response).rejects.toThrow('the hub accepts no streams');
    await Promise.all(Array.from({ length: MAX_STREAMS }, () => hub.open({}).response));
    await expect(hub.open({}).response).rejects.toThrow(`already carries ${MAX_STREAMS} streams`);
  });
});

describe('a faulty peer', () => {
  const open = (id: number, header = '{}'): Buffer => encodeFrame(FrameType.Open, id, Buffer.from(header));
  const piece = encodeFrame(FrameType.MessagePart, 0, Buffer.alloc(MAX_CHUNK_BYTES));

  it.each<[string, (Buffer | string)[]]>([
    ['not binary', ['hello']],
    ['cut short', [Buffer.of(1, 2, 3)]],
    ['type 99 is unknown', [encodeFrame(99, 0)]],
    ['JSON', [encodeFrame(FrameType.Message, 0, Buffer.from('{'))]],
    ['control message is over', Array(129).fill(piece)],
    ['not a JSON object', [open(2, '[]')]],
    ["not the peer's to open", [open(1)]],
    ["not the peer's to open", [open(2), open(2)]],
    [
      'more data than it gave credit for',
      [open(2), ...Array(6).fill(encodeFrame(FrameType.Data, 2, Buffer.alloc(MAX_CHUNK_BYTES)))],
    ],
    ['more credit than it had used', [open(2), encodeFrame(FrameType.Credit, 2, Buffer.of(0, 0, 0, 1))]],
    ['data after its end', [open(2), encodeFrame(FrameType.End, 2), encodeFrame(FrameType.Data, 2, Buffer.of(1))]],
    ['did not await', [open(2), encodeFrame(FrameType.Respond, 2, Buffer.from('{}'))]],
  ])('closes the tunnel with "%s"', async (reason, packets) => {
    const [hubSocket, peer] = await sockets();
    const hub = new Tunnel(hubSocket, { ...quiet, side: 'hub', onStream: () => undefined });
    for (const packet of packets) peer.send(packet);
    expect(await hub.closed).toContain(reason);
    expect(hub.streamCount).toBe(0);
  });

  it('is kept while it answers keep-alives, and cut after three that it does not', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    const [hubSocket, peer] = await sockets();
    const hub = new Tunnel(hubSocket, { ...quiet, side: 'hub' });
    for (let count = 0; count < 5; count++) {
      vi.advanceTimersByTime(quiet.keepAliveMs);
      await once(hubSocket, 'pong');
    }
    peer.pause();
    vi.advanceTimersByTime(3 * quiet.keepAliveMs);
    expect(hubSocket.readyState).toBe(WebSocket.OPEN);
    vi.advanceTimersByTime(quiet.keepAliveMs);
    expect(await hub.closed).toBe('the peer was silent for 3 keep-alives');
  });

  it('is sent no ping while it sends its own, and is sent them again once it stops', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    const [hubSocket, peer] = await sockets();
    new Tunnel(hubSocket, { ...quiet, side: 'hub' });
    const ping = vi.spyOn(hubSocket, 'ping');
    for (let count = 0; count < 5; count++) {
      peer.ping();
      await once(peer, 'pong');
      vi.advanceTimersByTime(quiet.keepAliveMs);
    }
    expect([ping.mock.calls.length, hubSocket.readyState]).toEqual([0, WebSocket.OPEN]);
    vi.advanceTimersByTime(quiet.keepAliveMs);
    expect(ping).toHaveBeenCalledOnce();
  });
});

describe('a deferred message', () => {
  async function deferring(onMessage) {
    const turns = [];
    const { hub, agent } = await connect({}, { onMessage, defer: (deliver) => turns.push(deliver) });
    return { hub, agent, turns };
  }

  it('waits for its turn, unless another comes behind it', async () => {
    const received = [];
    const { agent, turns } = await deferring((message) => received.push(message));
    for (const n of [1, 2, 3]) agent.send({ n });
    await eventually(() => received).toEqual([{ n: 1 }, { n: 2 }]);
    expect(turns).toHaveLength(1);
    turns[0]();
    expect(received).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });

  it('closes the tunnel if it is refused', async () => {
    const { agent, turns } = await deferring(() => {
      throw new Error('malformed');
    });
    agent.send({});
    await eventually(() => turns).toHaveLength(1);
    turns[0]();
    expect(await agent.closed).toBe('the hub could not accept a frame: malformed');
  });
});
