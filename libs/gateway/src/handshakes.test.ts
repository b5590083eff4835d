import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { PROTOCOL } from '@umbra/api';
import { expect, it, onTestFinished } from 'vitest';
import { paceHandshakes } from './handshakes.js';

/** Its own listener stands where TLS would, and notes the bytes that it is handed. */
async function pacedServer({ isStarting = false, underWay = undefined } = {}) {
  const [begun, accepted] = [[], []];
  const server = createServer((socket) => {
    socket.hasBegun = true;
    begun.push(String(socket.read()));
  });
  const stop = new AbortController();
  const start = paceHandshakes(server, [], stop.signal, underWay);
  if (!isStarting) start();
  server.on('connection', (socket) => accepted.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of accepted) socket.destroy();
    server.close();
  });
  const open = async (count) => {
    const sockets = Array.from({ length: count }, () => connect(server.address().port, '127.0.0.1'));
    await expect.poll(() => accepted.length).toBe(count);
    return sockets;
  };
  return { server, begun, accepted, open, start, stop };
}

it('lets a person in ahead of a crowd of agents, and loses no byte of any', async () => {
  const { begun, open } = await pacedServer();
  const [person, ...agents] = await open(21);
  for (const agent of agents) agent.write(PROTOCOL);
  person.write('http/1.1');
  await expect.poll(() => begun.length).toBe(21);
  expect(begun).toEqual(['http/1.1', ...agents.map(() => PROTOCOL)]);
});

it("begins another agent's handshake when one of those under way has ended or failed, and a person's at once", async () => {
  const { server, begun, accepted, open } = await pacedServer({ underWay: { most: 2, ms: 3_600_000 } });
  const [person, ...agents] = await open(6);
  for (const agent of agents) agent.write(PROTOCOL);
  await expect.poll(() => accepted.filter(({ bytesRead }) => bytesRead > 0).length).toBe(5);
  // With no limit, each turn would begin one.
  for (let turn = 0; turn < agents.length; turn++) await nextTurn();
  person.write('http/1.1');
  await expect.poll(() => begun).toEqual([PROTOCOL, PROTOCOL, 'http/1.1']);

  const [first, second] = accepted.filter((socket) => socket.hasBegun && socket.remotePort !== person.localPort);
  server.emit('secureConnection', first);
  await expect.poll(() => begun.length).toBe(4);
  second.destroy();
  await expect.poll(() => begun.length).toBe(5);
});

it('is not held up by agents whose handshakes never end', async () => {
  const { begun, open } = await pacedServer({ underWay: { most: 1, ms: 1 } });
  for (const agent of await open(5)) agent.write(PROTOCOL);
  await expect.poll(() => begun.length).toBe(5);
});

it('closes a connection that has said nothing, when it hangs up or the hub stops', async () => {
  const { begun, accepted, open, stop } = await pacedServer();
  const [leaving, silent] = await open(2);
  leaving.end();
  await expect.poll(() => accepted.filter(({ destroyed }) => destroyed).length).toBe(1);
  stop.abort();
  await once(silent, 'close');
  expect(begun).toEqual([]);
});

it('keeps a connection that comes while the hub is starting, and serves it afterwards', async () => {
  const { begun, accepted, open, start } = await pacedServer({ isStarting: true });
  const [early] = await open(1);
  early.write('http/1.1');
  await expect.poll(() => accepted[0].bytesRead).toBeGreaterThan(0);
  expect(begun).toEqual([]);
  start();
  await expect.poll(() => begun).toEqual(['http/1.1']);
});
